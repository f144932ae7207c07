//! Why a server gave no file, sorted by what can be done about it.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use ureq::http::Response;
use ureq::http::header::RETRY_AFTER;

use crate::diagnostic::Error;

pub(super) enum FetchFailure {
    /// The server answers that it has no such file.
    Missing(String),
    /// Asking again would end the same way: the server refuses us, or sends something unusable.
    Refused(String),
    /// The server does not work for now.
    Outage(Outage),
    /// This machine failed, so no other server would do better.
    System(Error),
}

pub(super) struct Outage {
    pub kind: OutageKind,
    pub cause: String,
    /// How long to wait before the next request, from the server's `Retry-After` header.
    pub retry_after: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OutageKind {
    /// The server's name does not resolve, or it refuses connections.
    Unreachable,
    /// The server did not answer within the timeout.
    Silent,
    /// The server answers that it is overloaded, or a gateway answers in its place.
    Busy,
    /// The server failed on this file, and may still deliver others.
    Faulty,
}

impl FetchFailure {
    pub fn refused(cause: impl Display) -> Self {
        Self::Refused(cause.to_string())
    }

    pub fn of_status(response: &Response<ureq::Body>) -> Self {
        let cause = format!("HTTP status {}", response.status());
        let kind = match response.status().as_u16() {
            // S3 answers 403 for a missing object unless the client may list the bucket.
            403 | 404 | 410 => return Self::Missing(cause),
            408 | 425 | 429 | 502..=504 => OutageKind::Busy,
            500 => OutageKind::Faulty,
            _ => return Self::Refused(cause),
        };
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Self::Outage(Outage { kind, cause, retry_after: Duration::from_secs(seconds.unwrap_or(0)) })
    }
}

impl From<ureq::Error> for FetchFailure {
    fn from(error: ureq::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let kind = match &error {
            ureq::Error::Timeout(_) => OutageKind::Silent,
            ureq::Error::ConnectionFailed | ureq::Error::HostNotFound => OutageKind::Unreachable,
            ureq::Error::Io(cause) => match cause.kind() {
                io::ErrorKind::TimedOut => OutageKind::Silent,
                BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => OutageKind::Faulty,
                // These stand for a refused certificate, and for a body that cannot be inflated.
                io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput | io::ErrorKind::Other => {
                    return Self::refused(error);
                }
                _ => OutageKind::Unreachable,
            },
            _ => return Self::refused(error),
        };
        Self::Outage(Outage { kind, cause: error.to_string(), retry_after: Duration::ZERO })
    }
}
