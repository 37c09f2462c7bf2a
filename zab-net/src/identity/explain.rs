//! Failed handshakes, in an operator's words.
//!
//! A text is the same at every attempt, and holds nothing that the peer wrote, so it is safe to log
//! and its repeats can be left out.

use std::io;

use rustls::AlertDescription as Alert;

/// We ended the handshake with this alert.
pub(crate) fn sent(alert: Alert) -> io::Error {
    refusal(match alert {
        Alert::CertificateRequired => "it showed no certificate".into(),
        Alert::NoApplicationProtocol => OTHER_PROTOCOL.into(),
        _ => format!("its certificate {}", fault(alert)),
    })
}

/// The peer ended the handshake with this alert.
pub(crate) fn received(alert: Alert) -> io::Error {
    refusal(match alert {
        Alert::NoApplicationProtocol => OTHER_PROTOCOL.into(),
        _ => format!("it says that our certificate {}", fault(alert)),
    })
}

const OTHER_PROTOCOL: &str = "it does not speak this version of the peer protocol";

fn fault(alert: Alert) -> String {
    match alert {
        Alert::UnknownCA | Alert::DecryptError => {
            "is not trusted: the two servers have different cluster secrets or trust stores".into()
        }
        Alert::CertificateExpired => "has expired or is not valid yet; check the clocks too".into(),
        Alert::BadCertificate => {
            "is not that of the server that was dialled, or is malformed".into()
        }
        Alert::UnsupportedCertificate => "must allow both server and client authentication".into(),
        other => format!("or handshake is unusable (TLS alert {other:?})"),
    }
}

pub(crate) fn refusal(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, why)
}
