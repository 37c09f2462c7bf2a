//! A set of servers that share a membership.

use std::fs;
use std::io;
use std::net::SocketAddr;
use std::ops::{Index, IndexMut, RangeInclusive};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{
    Backends, Host, Mode, Ports, Program, Server, Signal, Srvr, wait_for, zab_server_binary,
};

/// The timing of ZooKeeper's sample file, and no limit that a test would trip over.
const COMMON_CONFIG: &str = "\
tickTime=2000
initLimit=10
syncLimit=5
maxClientCnxns=0
4lw.commands.whitelist=*
";

const LOG_TAIL_LINES: usize = 100;

/// Describes an [`Ensemble`]: by default, three voters running the `zab-server` under test.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    program: Option<Program>,
    voters: usize,
    observers: usize,
    backends: Backends,
    hosts: Vec<Host>,
    extra_config: String,
    properties: Vec<String>,
    parent_dir: PathBuf,
    prints_logs: bool,
}

impl Builder {
    /// Which server to run.
    pub fn program(self, program: Program) -> Self {
        Self { program: Some(program), ..self }
    }

    /// The number of voters. A lone server gets no `server.N` line, and so runs standalone.
    pub fn voters(self, voters: usize) -> Self {
        Self { voters, ..self }
    }

    /// The number of observers, whose ids follow the voters'.
    pub fn observers(self, observers: usize) -> Self {
        Self { observers, ..self }
    }

    /// The transport and the log store, if the program is `zab-server`.
    pub fn backends(self, backends: Backends) -> Self {
        Self { backends, ..self }
    }

    /// Runs the first servers on these hosts rather than on loopback.
    pub fn hosts(self, hosts: &[Host]) -> Self {
        Self { hosts: hosts.into(), ..self }
    }

    /// Adds a line to the end of every `zoo.cfg`, where it overrides any earlier one.
    pub fn config(self, line: &str) -> Self {
        Self { extra_config: format!("{}{line}\n", self.extra_config), ..self }
    }

    /// Sets a system property, for what ZooKeeper does not take from `zoo.cfg`.
    pub fn property(self, name: &str, value: &str) -> Self {
        self.java_option(&format!("-D{name}={value}"))
    }

    /// Adds an argument for ZooKeeper's JVM. `zab-server` takes only `-D` ones.
    pub fn java_option(mut self, option: &str) -> Self {
        self.properties.push(option.into());
        self
    }

    /// Puts the scratch directory under `dir` rather than the system's, which may be in memory.
    pub fn under(self, dir: &Path) -> Self {
        Self { parent_dir: dir.to_owned(), ..self }
    }

    /// Prints no logs when the ensemble is dropped.
    pub fn quiet(self) -> Self {
        Self { prints_logs: false, ..self }
    }

    /// Writes the directories and files, but starts nothing.
    pub fn prepare(self) -> io::Result<Ensemble> {
        let ports = Ports::reserve()?;
        let dir = TempDir::with_prefix_in("zab-ensemble-", &self.parent_dir)?;
        let program = self.program.clone().unwrap_or_else(|| Program::Zab(zab_server_binary()));
        let mut servers: Vec<Server> = (1..=self.voters + self.observers)
            .map(|id| Server::new(id, program.clone(), dir.path().join(id.to_string()), &ports))
            .collect();
        servers.iter_mut().for_each(|server| server.properties = self.properties.clone());
        servers.iter_mut().zip(&self.hosts).for_each(|(server, host)| server.move_to(host));
        let backends = match &program {
            Program::Zab(binary) => self.backends.settings(binary, dir.path())?,
            _ => String::new(),
        };
        for server in &servers {
            server.create_data_dir()?;
            fs::write(server.config_path(), backends.clone() + &self.zoo_cfg(server, &servers))?;
        }
        Ok(Ensemble { servers, dir, _ports: ports, prints_logs: self.prints_logs })
    }

    /// Starts every server and waits until all of them serve.
    pub fn start(self) -> io::Result<Ensemble> {
        let mut ensemble = self.prepare()?;
        ensemble.start_all()?;
        Ok(ensemble)
    }

    fn zoo_cfg(&self, server: &Server, all: &[Server]) -> String {
        let (client, admin) = (server.client_address(), server.admin_address());
        let mut lines = vec![
            format!("dataDir={}", server.data_dir().display()),
            format!("clientPortAddress={}", client.ip()),
            format!("clientPort={}", client.port()),
            format!("admin.serverAddress={}", admin.ip()),
            format!("admin.serverPort={}", admin.port()),
        ];
        if all.len() > 1 {
            let role = |id| if id > self.voters { "observer" } else { "participant" };
            lines.extend(all.iter().map(|member| server_line(member, role(member.id()))));
        }
        format!("{COMMON_CONFIG}{}\n{}", lines.join("\n"), self.extra_config)
    }
}

fn server_line(member: &Server, role: &str) -> String {
    let election_port = member.election_address().port();
    format!("server.{}={}:{election_port}:{role}", member.id(), member.quorum_address())
}

/// Servers in a scratch directory. Index it by server id, counting from 1.
#[derive(Debug)]
pub struct Ensemble {
    // Declared first, so the processes end before their files and ports are given up.
    servers: Vec<Server>,
    dir: TempDir,
    _ports: Ports,
    prints_logs: bool,
}

impl Ensemble {
    /// Begins describing an ensemble.
    pub fn builder() -> Builder {
        Builder {
            program: None,
            voters: 3,
            observers: 0,
            backends: Backends::default(),
            hosts: Vec::new(),
            extra_config: String::new(),
            properties: Vec::new(),
            parent_dir: std::env::temp_dir(),
            prints_logs: true,
        }
    }

    /// The scratch directory, which goes away with the ensemble.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Every server's id.
    pub fn ids(&self) -> RangeInclusive<usize> {
        1..=self.servers.len()
    }

    /// Every server, in order of id.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// Every server's client address, in order of id.
    pub fn client_addresses(&self) -> Vec<SocketAddr> {
        self.servers.iter().map(Server::client_address).collect()
    }

    /// Starts the servers that are not running, waits until all serve, and returns the leader's id.
    pub fn start_all(&mut self) -> io::Result<usize> {
        for server in &mut self.servers {
            if !server.is_running() {
                server.start()?;
            }
        }
        for server in &mut self.servers {
            server.await_serving()?;
        }
        self.await_leader()
    }

    /// Starts these servers, and then waits until each serves.
    pub fn start_servers(&mut self, ids: &[usize]) -> io::Result<()> {
        ids.iter().try_for_each(|&id| self[id].start())?;
        ids.iter().try_for_each(|&id| self[id].await_serving().map(drop))
    }

    /// Replaces the `server.N` lines in one server's `zoo.cfg` with a list of these voters.
    pub fn edit_list(&self, id: usize, voters: &[usize]) -> io::Result<()> {
        let old = fs::read_to_string(self[id].config_path())?;
        let kept = old.lines().filter(|line| !line.starts_with("server.")).map(String::from);
        let listed = voters.iter().map(|&voter| server_line(&self[voter], "participant"));
        fs::write(self[id].config_path(), Vec::from_iter(kept.chain(listed)).join("\n") + "\n")
    }

    /// `kill -9` of all the servers at once.
    pub fn kill_all(&mut self) {
        self.servers.iter_mut().for_each(|server| server.signal(Signal::KILL));
        self.servers.iter_mut().for_each(Server::kill);
    }

    /// Waits until every server that is running and not frozen serves, exactly one of them as
    /// leader (or standalone), and returns that one's id.
    pub fn await_leader(&mut self) -> io::Result<usize> {
        wait_for("one leader, with every live server serving", || {
            let answers = self.ask_awake_servers()?;
            let leads = |srvr: &Srvr| matches!(srvr.mode, Mode::Leader | Mode::Standalone);
            let mut leaders = answers.iter().filter(|(_, srvr)| leads(srvr));
            let (leader, _) = leaders.next()?;
            leaders.next().is_none().then_some(*leader)
        })
    }

    /// Waits as [`await_leader`](Self::await_leader) does, and returns the ids of the followers.
    pub fn await_followers(&mut self) -> io::Result<Vec<usize>> {
        self.await_leader()?;
        let answers = wait_for("every live server to serve", || self.ask_awake_servers())?;
        let followers = answers.into_iter().filter(|(_, srvr)| srvr.mode == Mode::Follower);
        Ok(followers.map(|(id, _)| id).collect())
    }

    fn ask_awake_servers(&mut self) -> Option<Vec<(usize, Srvr)>> {
        let awake = self.servers.iter_mut().filter_map(|s| s.is_awake().then_some(s));
        awake.map(|server| Some((server.id(), server.srvr().ok()?))).collect()
    }

    /// Prints the tail of each server's log to stderr.
    pub fn print_logs(&self) {
        for server in &self.servers {
            let log = server.log();
            let lines: Vec<&str> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_TAIL_LINES)..];
            eprintln!("---- log of server {} ----\n{}", server.id(), tail.join("\n"));
        }
    }
}

impl Index<usize> for Ensemble {
    type Output = Server;

    fn index(&self, id: usize) -> &Server {
        &self.servers[id - 1]
    }
}

impl IndexMut<usize> for Ensemble {
    fn index_mut(&mut self, id: usize) -> &mut Server {
        &mut self.servers[id - 1]
    }
}

impl Drop for Ensemble {
    fn drop(&mut self) {
        // Whether or not we are panicking: a test can also fail by returning an error.
        if self.prints_logs {
            self.print_logs();
        }
    }
}
