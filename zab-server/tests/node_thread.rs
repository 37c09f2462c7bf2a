//! The node does not depend on the runtime that serves the clients.

use std::net::TcpListener;
use std::time::Duration;

use tokio::runtime::Builder;
use zab_server::config::Config;
use zab_server::server::Server;

#[test]
fn a_server_comes_to_lead_while_its_clients_runtime_stands_still() {
    let dir = tempfile::tempdir().unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (file, data) = (dir.path().join("zoo.cfg"), dir.path().display());
    let text = format!(
        "dataDir={data}\nclientPortAddress=127.0.0.1\nclientPort={port}\nadmin.enableServer=false"
    );
    std::fs::write(&file, text).unwrap();
    let config = Config::load(&file, &[]).unwrap();

    // Each of these runs its tasks only during `block_on`.
    let [clients, onlooker] =
        [(); 2].map(|()| Builder::new_current_thread().enable_all().build().unwrap());
    let server = clients.block_on(Server::start(&config)).unwrap();
    onlooker.block_on(async {
        let mut status = server.status();
        let serving =
            tokio::time::timeout(Duration::from_secs(60), status.wait_for(|it| it.serving));
        assert!(matches!(serving.await, Ok(Ok(_))));
    });
}
