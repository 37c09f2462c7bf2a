//! `/zookeeper/config`, which follows the ensemble's membership.

use zab_core::Zxid;

use super::{Observer, Tree, Znode, path};
use crate::wire::EventKind;

/// The node's version while it shows the members. No setData yields it.
const UNWRITTEN: i32 = -1;

impl Tree {
    /// The node that lists the members.
    pub fn config_node(&self) -> &Znode {
        self.get(path::CONFIG).expect("a built-in node cannot be deleted")
    }

    /// Shows the members that the entry `version` put in force.
    pub fn set_members(&mut self, version: Zxid, text: &[u8], observer: &mut impl Observer) {
        let slot = self.find(path::CONFIG).expect("a built-in node cannot be deleted");
        let node = &self.nodes[slot];
        // A server that restarts hears of its membership again, and must not alone undo a write.
        let was_set_since = node.counters.version != UNWRITTEN && node.mzxid > version;
        if was_set_since || node.data() == Some(text) {
            return;
        }
        self.last_zxid = self.last_zxid.max(version);
        self.replace_data(slot, Some(text));
        let node = &mut self.nodes[slot];
        (node.mzxid, node.counters.version) = (version, UNWRITTEN);
        observer.on_event(EventKind::DataChanged, path::CONFIG, &node.acl);
    }
}
