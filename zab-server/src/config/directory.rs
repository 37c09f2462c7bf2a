//! The members in ZooKeeper's words: the text of `/zookeeper/config`, and reconfig's edits to it.
//!
//! Who is a member, and how it votes, is replicated. Where it listens is taken from this server's
//! file, or else from the line that reconfig left in its label.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use zab_core::{Member, Membership, Roster, ServerId};

use super::endpoint::{is_loopback, is_wildcard};
use super::ensemble::{PLAIN_VOTE, read_members, vote_lines};
use super::properties::Properties;
use super::{Endpoint, Ensemble, ServerLine};
use crate::clients::{Directory, RosterEdit};

impl Directory for Ensemble {
    fn describe(&self, Membership { current, version, .. }: &Membership) -> String {
        let mut text = String::new();
        if self.is_standalone() && current.0.len() <= 1 {
            return text;
        }
        for (id, member) in &current.0 {
            if let Some(line) = self.line_of(*id, member) {
                writeln!(text, "server.{id}={line}").ok();
            }
        }
        let votes = current.0.iter().filter_map(|(id, member)| Some((*id, member.vote?)));
        for (key, value) in vote_lines(&votes.collect()) {
            writeln!(text, "{key}={value}").ok();
        }
        text + &format!("version={:x}", u64::from(*version))
    }

    fn accepts_edits(&self) -> bool {
        self.reconfig_enabled
    }

    fn is_standalone(&self) -> bool {
        Ensemble::is_standalone(self)
    }

    fn edit(&self, current: &Roster, edit: RosterEdit<'_>) -> Result<Roster, String> {
        let roster = match edit {
            RosterEdit::Replace(lines) => self.read_roster(lines)?,
            RosterEdit::Amend { joining, leaving } => {
                if current.0.values().any(|member| member.vote.is_some_and(|it| it != PLAIN_VOTE)) {
                    return Err("with groups or weights, all the members must be listed".into());
                }
                let staying = current.0.iter().filter(|(id, _)| !leaving.contains(id));
                let mut roster: Roster =
                    staying.map(|(id, member)| (*id, self.labelled(*id, member))).collect();
                roster.0.extend(self.read_roster(joining)?.0);
                roster
            }
        };
        if roster.voters().count() < self.min_voters {
            return Err(
                "too few voters would remain; one is enough with standaloneEnabled=false".into()
            );
        }
        let lines = roster.0.iter().filter_map(|(id, member)| self.line_of(*id, member));
        let mut taken = BTreeSet::new();
        for Endpoint { host, port } in lines.flat_map(|line| line.peer_endpoints()) {
            if !is_wildcard(&host) && !taken.insert((host.clone(), port)) {
                return Err(format!("port {port} on {host} would be used twice"));
            }
        }
        Ok(roster)
    }
}

impl Ensemble {
    fn line_of(&self, id: ServerId, member: &Member) -> Option<ServerLine> {
        let labelled = member.label.as_deref().and_then(ServerLine::parse);
        let line = match (self.servers.get(&id).cloned(), labelled) {
            // Curator connects to whatever it finds here, and "everywhere" is no place to go.
            (Some(listed), None) if is_unreachable(&listed) => ServerLine::of(listed.address),
            (Some(listed), Some(labelled)) if is_unreachable(&listed) => labelled,
            (Some(listed), Some(labelled)) => ServerLine {
                client: listed.client.or(labelled.client),
                secure_client: listed.secure_client.or(labelled.secure_client),
                ..listed
            },
            (Some(line), None) | (None, Some(line)) => line,
            (None, None) => ServerLine::of(member.address.clone()?),
        };
        Some(ServerLine { observer: member.vote.is_none(), ..line })
    }

    /// The member with its line stored, for the sake of servers whose files lack it.
    fn labelled(&self, id: ServerId, member: &Member) -> Member {
        match self.line_of(id, member).filter(|line| !line.address.is_wildcard()) {
            Some(line) => with_line(member.clone(), line),
            None => member.clone(),
        }
    }

    fn read_roster(&self, lines: &str) -> Result<Roster, String> {
        let mut properties = Properties::new("reconfig");
        let (lines, votes) = properties
            .add_lines("reconfig", &lines.replace(',', "\n"))
            .and_then(|()| {
                // `reconfig -file` always sends one, and it is not the one to compare.
                properties.take("version");
                read_members(&mut properties)
            })
            .map_err(|error| error.to_string())?;
        let mut roster = BTreeMap::new();
        for (id, line) in lines {
            if line.client.is_none()
                && line.secure_client.is_none()
                && !self.servers.contains_key(&id)
            {
                return Err(format!("server.{id} needs a client port, as in ;2181"));
            }
            if let Some(listed) = self.servers.get(&id).filter(|listed| !agree(listed, &line)) {
                return Err(format!(
                    "this server's file has server.{id}={listed}, which outranks reconfig; to move \
                     that server, edit every file and restart"
                ));
            }
            let member = Member { vote: votes.get(&id).copied(), ..Member::observer() };
            roster.insert(id, with_line(member, line));
        }
        Ok(Roster(roster))
    }
}

fn with_line(member: Member, line: ServerLine) -> Member {
    Member { label: Some(line.to_string()), ..member.at(line.address) }
}

fn is_unreachable(line: &ServerLine) -> bool {
    let mut clients = line.client.iter().chain(&line.secure_client);
    line.address.is_wildcard() && clients.all(|client| is_wildcard(&client.host))
}

/// Whether two lines can mean the same ports.
fn agree(one: &ServerLine, other: &ServerLine) -> bool {
    let endpoints = |line: &ServerLine| {
        let [main, side] = line.peer_endpoints().map(Some);
        [main, side, line.client.clone(), line.secure_client.clone()]
    };
    let same_host = |one: &str, other: &str| {
        one.eq_ignore_ascii_case(other)
            || is_wildcard(one)
            || is_wildcard(other)
            || is_loopback(one) && is_loopback(other)
    };
    let both = endpoints(one).into_iter().zip(endpoints(other)).filter_map(|(a, b)| a.zip(b));
    both.into_iter().all(|(one, other)| one.port == other.port && same_host(&one.host, &other.host))
}
