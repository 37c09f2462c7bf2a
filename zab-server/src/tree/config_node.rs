//! `/zookeeper/config`, which follows the ensemble's membership instead of any write.

use zab_core::Zxid;

use super::{Observer, Tree, Znode, path};
use crate::wire::EventKind;

impl Tree {
    /// The node that lists the members.
    pub fn config_node(&self) -> &Znode {
        self.get(path::CONFIG).expect("a built-in node cannot be deleted")
    }

    /// Shows the members that the entry `version` put in force.
    pub fn set_members(&mut self, version: Zxid, text: &[u8], observer: &mut impl Observer) {
        let slot = self.find(path::CONFIG).expect("a built-in node cannot be deleted");
        let node = &mut self.nodes[slot];
        if node.data() == Some(text) {
            return;
        }
        self.last_zxid = self.last_zxid.max(version);
        self.data_bytes -= node.contents.len() as u64;
        node.set_data(Some(text));
        self.data_bytes += node.contents.len() as u64;
        (node.mzxid, node.counters.version) = (version, -1);
        observer.on_event(EventKind::DataChanged, path::CONFIG, &node.acl);
    }
}
