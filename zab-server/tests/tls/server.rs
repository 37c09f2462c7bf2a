//! A real server with a TLS port.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use bytes::BufMut;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use zab_server::tls;
use zab_server::wire::{Reader, opcode, put_buffer, put_sized};

use crate::workshop::Workshop;

const PATIENCE: Duration = Duration::from_secs(60);

type Secure = StreamOwned<ClientConnection, TcpStream>;

struct Server {
    shop: Workshop,
    process: Child,
    log: Receiver<String>,
    plain: SocketAddr,
    secure: SocketAddr,
}

impl Server {
    /// Its key is in `server.pem`, and `ann.pem` is a client's.
    fn start(settings: &str) -> Self {
        let shop = Workshop::new();
        shop.issue("server", "ca", "");
        shop.issue("ann", "ca", "");
        // Nothing else takes ports on an address of our own.
        let host = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
        let ports = [(); 2].map(|()| TcpListener::bind((host, 0)).unwrap());
        let [plain, secure] = ports.map(|port| port.local_addr().unwrap());
        let (plain_port, secure_port) = (plain.port(), secure.port());
        shop.write(
            "zoo.cfg",
            format!(
                "dataDir=data\nadmin.enableServer=false\n4lw.commands.whitelist=*\n\
                 clientPortAddress={host}\nclientPort={plain_port}\n\
                 secureClientPortAddress={host}\nsecureClientPort={secure_port}\n\
                 ssl.keyStore.location=server.pem\nssl.trustStore.location=ca.crt\n{settings}"
            ),
        );
        let mut process = zab_server(&shop, "run").stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stderr.take().unwrap()).lines();
        let (sender, log) = mpsc::channel();
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|it| sender.send(it)));
        let server = Self { shop, process, log, plain, secure };
        server.await_log("with clients on");
        server
    }

    fn await_log(&self, text: &str) {
        let lines = std::iter::from_fn(|| self.log.recv_timeout(PATIENCE).ok());
        let mut lines = lines.inspect(|line| println!("{line}"));
        assert!(lines.any(|line| line.contains(text)), "{text:?} was not logged");
    }

    /// The client's side of TLS, with the key in `NAME.pem`.
    fn client(&self, name: &str) -> ClientConfig {
        self.shop.load(&format!("{name}.pem"), "ca.crt").unwrap().client_config()
    }

    fn anonymous_client(&self) -> ClientConfig {
        let credentials = self.shop.load("ann.pem", "ca.crt").unwrap();
        let builder = ClientConfig::builder_with_provider(credentials.provider);
        let builder = builder.with_safe_default_protocol_versions().unwrap().dangerous();
        builder.with_custom_certificate_verifier(credentials.trust).with_no_client_auth()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

fn zab_server(shop: &Workshop, command: &str) -> Command {
    let mut program = Command::new(env!("CARGO_BIN_EXE_zab-server"));
    program.args([command, "zoo.cfg"]).current_dir(shop.path(""));
    program
}

fn dial(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn dial_securely(address: SocketAddr, client: ClientConfig) -> Secure {
    let connection = ClientConnection::new(client.into(), address.ip().into()).unwrap();
    StreamOwned::new(connection, dial(address))
}

fn send(stream: &mut impl Write, payload: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
    let mut frame = Vec::new();
    put_sized(&mut frame, payload);
    stream.write_all(&frame)
}

fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut payload = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut payload).map(|()| payload)
}

fn open_session<S: Read + Write>(mut stream: S) -> io::Result<S> {
    send(&mut stream, |out| {
        out.put_bytes(0, 12);
        out.put_i32(60_000);
        out.put_i64(0);
        put_buffer(out, &[0; 16]);
    })?;
    receive(&mut stream).map(|_| stream)
}

fn request(stream: &mut impl Write, opcode: i32, buffers: &[&[u8]], rest: &[u8]) {
    let sent = send(stream, |out| {
        out.put_i32(1);
        out.put_i32(opcode);
        buffers.iter().for_each(|buffer| put_buffer(out, buffer));
        out.put_slice(rest);
    });
    sent.unwrap();
}

/// The identities after the address, as whoAmI lists them.
fn identities(stream: &mut (impl Read + Write)) -> Vec<String> {
    request(stream, opcode::WHO_AM_I, &[], &[]);
    let reply = receive(stream).unwrap();
    let texts = Reader::new(&reply[20..]).elements(Reader::path).skip(2);
    texts.map(|text| String::from_utf8(text.into()).unwrap()).collect()
}

fn server_subject(stream: &Secure) -> String {
    tls::subject(&stream.conn.peer_certificates().unwrap()[0]).unwrap()
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn only_a_trusted_client_gets_a_session_and_it_is_known_by_its_subject() {
    let server = Server::start("");
    let session = |client| open_session(dial_securely(server.secure, client));
    assert_eq!(identities(&mut session(server.client("ann")).unwrap()), ["x509", "CN=ann"]);
    assert!(identities(&mut open_session(dial(server.plain)).unwrap()).is_empty());

    server.shop.self_signed("eve", "/CN=ann", "-addext basicConstraints=CA:FALSE");
    session(server.client("eve")).unwrap_err();
    server.await_log("its TLS handshake failed: invalid peer certificate");
    session(server.anonymous_client()).unwrap_err();
    server.await_log("its TLS handshake failed: peer sent no certificates");
    send(&mut dial(server.secure), |out| out.put_bytes(0, 44)).unwrap();
    server.await_log("its TLS handshake failed: received corrupt message");
    open_session(dial_securely(server.plain, server.client("ann"))).unwrap_err();
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn every_reply_arrives_before_the_close() {
    const VALUE_BYTES: usize = 1_000_000;
    let server = Server::start("");
    let stream = &mut open_session(dial_securely(server.secure, server.client("ann"))).unwrap();
    request(stream, opcode::SET_DATA, &[b"/", &vec![7; VALUE_BYTES]], &[0xff; 4]);
    (0..20).for_each(|_| request(stream, opcode::GET_DATA, &[b"/"], &[0]));
    request(stream, opcode::CLOSE_SESSION, &[], &[]);
    let mut rest = Vec::new();
    stream.read_to_end(&mut rest).ok();
    let replies = Reader::new(&rest).elements(Reader::path).map(|reply| reply.len() / VALUE_BYTES);
    assert_eq!(Vec::from_iter(replies), [&[0][..], &[1; 20], &[0]].concat());
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn a_unified_port_takes_both_and_a_certificate_can_be_optional() {
    let server = Server::start("client.portUnification=true\nssl.clientAuth=want");
    let session = |client| open_session(dial_securely(server.plain, client)).unwrap();
    assert_eq!(identities(&mut session(server.client("ann"))), ["x509", "CN=ann"]);
    assert!(identities(&mut session(server.anonymous_client())).is_empty());
    open_session(dial(server.plain)).unwrap();

    let (mut stream, mut answer) = (dial_securely(server.plain, server.client("ann")), Vec::new());
    stream.write_all(b"ruok").and_then(|()| stream.read_to_end(&mut answer)).unwrap();
    assert_eq!(answer, b"imok");
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn versions_and_the_clients_address_can_be_insisted_on() {
    let server = Server::start("ssl.protocol=TLSv1.2\nssl.clientHostnameVerification=true");
    open_session(dial_securely(server.secure, server.client("ann"))).unwrap_err();
    server.await_log("its certificate does not name its address");

    let source = dial(server.plain).local_addr().unwrap().ip();
    server.shop.issue("local", "ca", &format!("subjectAltName=IP:{source}"));
    let stream = open_session(dial_securely(server.secure, server.client("local"))).unwrap();
    assert_eq!(stream.conn.protocol_version(), Some(rustls::ProtocolVersion::TLSv1_2));
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn a_stalled_handshake_holds_up_nobody_but_counts_until_its_time_is_up() {
    let server = Server::start("maxCnxns=2");
    let session = || open_session(dial_securely(server.secure, server.client("ann")));
    let mut stalled = dial(server.secure);
    stalled.write_all(&[0x16, 3, 1]).unwrap();
    let _second = session().unwrap();
    session().unwrap_err();
    server.await_log("the limit set by maxCnxns");

    server.await_log("it did not complete a handshake in time");
    assert_eq!(stalled.read(&mut [0]).unwrap(), 0);
    session().unwrap();
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn new_stores_apply_to_new_connections_and_broken_ones_to_none() {
    let server = Server::start("");
    let (shop, ann) = (&server.shop, server.client("ann"));
    let session = |client| open_session(dial_securely(server.secure, client));
    let mut earlier = session(ann.clone()).unwrap();

    shop.write("server.pem", "half a file");
    server.await_log("keeping the keys loaded earlier: ssl.keyStore.location");
    assert_eq!(server_subject(&session(ann.clone()).unwrap()), "CN=server");
    let check = zab_server(shop, "check").output().unwrap();
    assert!(!check.status.success());
    assert!(String::from_utf8(check.stderr).unwrap().contains("is not a PEM, PKCS12 or JKS"));

    shop.issue("renewed", "ca", "");
    shop.issue("bob", "ca", "");
    let bob = server.client("bob");
    shop.run("cp bob.crt ca.crt; mv renewed.pem server.pem");
    server.await_log("reloaded");
    assert_eq!(server_subject(&session(bob).unwrap()), "CN=renewed");
    session(ann).unwrap_err();
    assert_eq!(identities(&mut earlier), ["x509", "CN=ann"]);
}
