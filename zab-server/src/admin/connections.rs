//! A connection as `cons` and `stat` describe it.

use std::io::{self, Write};
use std::net::SocketAddr;

use serde_json::Value;

use crate::clients::ConnectionReport;
use crate::wire::opcode;

/// How much to say.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Brief,
    WithSession,
}

/// One line each, and a blank one.
pub(super) fn write_lines(
    out: &mut dyn Write,
    connections: &[ConnectionReport],
    detail: Detail,
) -> io::Result<()> {
    for connection in connections {
        write!(out, " /{}[{}]", address(connection), u8::from(connection.is_reading))?;
        for (index, (label, _, figure)) in figures(connection, detail).into_iter().enumerate() {
            write!(out, "{}{label}=", if index == 0 { '(' } else { ',' })?;
            match figure {
                Figure::Number(number) => write!(out, "{number}")?,
                Figure::Id(id) => write!(out, "{id:#x}")?,
                Figure::Name(name) => write!(out, "{name}")?,
            }
        }
        writeln!(out, ")")?;
    }
    writeln!(out)
}

pub(super) fn to_json(connection: &ConnectionReport, detail: Detail) -> Value {
    let figures = figures(connection, detail).into_iter().map(|(_, key, figure)| match figure {
        Figure::Number(number) | Figure::Id(number) => (key, Value::from(number)),
        Figure::Name(name) => (key, name.into()),
    });
    let socket = [
        ("remote_socket_address", address(connection).to_string().into()),
        ("interest_ops", u8::from(connection.is_reading).into()),
    ];
    figures.chain(socket).collect()
}

/// A port on every address sees an IPv4 client as an IPv6 one.
pub(super) fn address(connection: &ConnectionReport) -> SocketAddr {
    (connection.client.ip().to_canonical(), connection.client.port()).into()
}

enum Figure {
    Number(i64),
    /// In text it is hexadecimal.
    Id(i64),
    Name(&'static str),
}

/// Each with its label in text and its key in JSON.
fn figures(
    connection: &ConnectionReport,
    detail: Detail,
) -> Vec<(&'static str, &'static str, Figure)> {
    use Figure::{Id, Name, Number};
    let ms = |duration: std::time::Duration| Number(duration.as_millis() as i64);
    let traffic = &connection.traffic;
    let mut figures = vec![
        ("queued", "outstanding_requests", Number(connection.outstanding as i64)),
        ("recved", "packets_received", Number(traffic.received as i64)),
        ("sent", "packets_sent", Number(traffic.sent() as i64)),
    ];
    if let (Some(session), Detail::WithSession) = (&connection.session, detail) {
        let last = session.last_reply;
        figures.extend([
            ("sid", "session_id", Id(session.id.0)),
            ("lop", "last_operation", Name(operation_name(last.opcode))),
            ("est", "established", Number(session.established)),
            ("to", "session_timeout", ms(session.timeout)),
            ("lcxid", "last_cxid", Id(last.xid.into())),
            ("lzxid", "last_zxid", Id(u64::from(last.zxid) as i64)),
            ("lresp", "last_response_time", Number(session.last_replied)),
            ("llat", "last_latency", ms(traffic.latency_last)),
            ("minlat", "min_latency", ms(traffic.latency_min.unwrap_or_default())),
            ("avglat", "avg_latency", ms(traffic.latency_avg())),
            ("maxlat", "max_latency", ms(traffic.latency_max)),
        ]);
    }
    figures
}

/// ZooKeeper's abbreviations.
fn operation_name(code: i32) -> &'static str {
    match code {
        0 => "SESS",
        opcode::CREATE | opcode::CREATE2 | opcode::CREATE_CONTAINER | opcode::CREATE_TTL => "CREA",
        opcode::DELETE => "DELE",
        opcode::EXISTS => "EXIS",
        opcode::GET_DATA => "GETD",
        opcode::SET_DATA => "SETD",
        opcode::GET_ACL => "GETA",
        opcode::SET_ACL => "SETA",
        opcode::GET_CHILDREN | opcode::GET_CHILDREN2 => "GETC",
        opcode::SYNC => "SYNC",
        opcode::PING => "PING",
        opcode::MULTI => "MULT",
        opcode::MULTI_READ => "MLTR",
        opcode::RECONFIG => "RECO",
        opcode::CHECK_WATCHES => "CHKW",
        opcode::REMOVE_WATCHES => "REMW",
        opcode::SET_WATCHES | opcode::SET_WATCHES2 => "SETW",
        opcode::ADD_WATCH => "ADDW",
        opcode::GET_EPHEMERALS => "GETE",
        opcode::GET_ALL_CHILDREN_NUMBER => "GETACN",
        opcode::WHO_AM_I => "HOMI",
        _ => "NA",
    }
}
