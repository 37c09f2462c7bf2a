//! The ports and files of the three servers.

use std::path::{Path, PathBuf};
use std::{fs, io};

pub(super) const IDS: [u16; 3] = [1, 2, 3];
/// Client, quorum, election and admin ports, three of each.
pub(super) const PORT_COUNT: u16 = 12;

pub(super) struct Layout<'a> {
    pub dir: &'a Path,
    pub first_port: u16,
}

impl Layout<'_> {
    /// A server's client, quorum, election and admin port.
    fn ports(&self, id: u16) -> [u16; 4] {
        [0, 3, 6, 9].map(|offset| self.first_port + offset + (id - 1))
    }

    pub fn client_address(&self, id: u16) -> String {
        format!("127.0.0.1:{}", self.ports(id)[0])
    }

    pub fn admin_url(&self, id: u16) -> String {
        format!("http://127.0.0.1:{}", self.ports(id)[3])
    }

    fn data_dir(&self, id: u16) -> PathBuf {
        self.dir.join(id.to_string())
    }

    pub fn zoo_cfg(&self, id: u16) -> PathBuf {
        self.data_dir(id).join("zoo.cfg")
    }

    /// Writes a server's `zoo.cfg` and `myid`, beside any data from an earlier run.
    pub fn write_files(&self, id: u16) -> io::Result<()> {
        let data_dir = self.data_dir(id);
        let [client, _, _, admin] = self.ports(id);
        let mut text = format!(
            "# Written by `zab-server dev` at each start.\n\
             dataDir={}\n\
             tickTime=2000\n\
             clientPortAddress=127.0.0.1\n\
             clientPort={client}\n\
             maxClientCnxns=0\n\
             4lw.commands.whitelist=*\n\
             admin.serverAddress=127.0.0.1\n\
             admin.serverPort={admin}\n",
            data_dir.to_string_lossy().replace('\\', r"\\").replace('\n', r"\n"),
        );
        for member in IDS {
            let [_, quorum, election, _] = self.ports(member);
            text += &format!("server.{member}=127.0.0.1:{quorum}:{election}\n");
        }
        fs::create_dir_all(&data_dir)?;
        fs::write(data_dir.join("myid"), format!("{id}\n"))?;
        fs::write(self.zoo_cfg(id), text)
    }
}
