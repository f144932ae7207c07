"""moto's S3 server, with one key that has the rights of a usual role: on a single prefix of a bucket.

python object_store.py HOST PORT
"""

import sys

LIMITED_KEY = "limited-key"
PRIVATE_PREFIX = "team/"


def serve(host, port):
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug import Request, Response, run_simple

    store = DomainDispatcherApplication(create_backend_app)
    denied = Response("<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", 403)

    @Request.application
    def guarded(request):
        if f"Credential={LIMITED_KEY}/" not in request.headers.get("Authorization", ""):
            return store
        key = request.path.lstrip("/").partition("/")[2]
        if not (key or request.args.get("prefix", "")).startswith(PRIVATE_PREFIX):
            return denied
        response = Response.from_app(store, request.environ)
        # S3 does not tell such a role that an object is missing.
        return denied if key and response.status_code == 404 else response

    run_simple(host, port, guarded, threaded=True)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
