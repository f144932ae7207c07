//! A web server for the files of one folder, on this machine alone.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

/// It serves until the test program ends. Names of files must need no escapes in an address.
pub struct FileServer {
    port: u16,
}

impl FileServer {
    pub fn start(root: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let root = root.to_owned();
        std::thread::spawn(move || {
            // A browser may open a connection before it has a request for it.
            for stream in listener.incoming().flatten() {
                let root = root.clone();
                std::thread::spawn(move || answer(&stream, root));
            }
        });
        Self { port }
    }

    /// The address of a file, given its path in the folder.
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }
}

fn answer(mut stream: &TcpStream, mut file: PathBuf) -> std::io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|request| request.split([' ', '?']).nth(1)) else { return Ok(()) };
    file.extend(path.split('/').filter(|name| !["", ".."].contains(name)));
    let Ok(body) = std::fs::read(&file) else {
        return stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n");
    };
    let kind = match file.extension().and_then(|extension| extension.to_str()) {
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        _ => "text/html",
    };
    write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n")?;
    stream.write_all(&body)
}
