//! Replacing one server's zxids, times and session ids with numbers that keep their relations.
//!
//! A zxid becomes its rank among those that replies have carried, a time becomes the rank of its
//! transaction, and a session id the order in which it was opened.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::{SystemTime, UNIX_EPOCH};

use integration::client::{Error, Result, Stat};

#[derive(Default)]
pub struct Names {
    transactions: Vec<Transaction>,
    latest_zxid: i64,
    sessions: HashMap<i64, i64>,
}

struct Transaction {
    zxid: i64,
    /// From sending the request to reading its reply, until a stat tells the very time.
    time: RangeInclusive<i64>,
}

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

impl Names {
    pub fn latest_zxid(&self) -> i64 {
        self.latest_zxid
    }

    pub fn zxid_ago(&self, transactions: usize) -> i64 {
        self.transactions.iter().nth_back(transactions).map_or(0, |transaction| transaction.zxid)
    }

    /// Names the zxid in a reply's header. Unless it `counts`, a new one keeps the last name.
    pub fn header(&mut self, zxid: i64, earliest_ms: i64, counts: bool) -> Result<i64> {
        if zxid <= 0 {
            return Ok(zxid);
        }
        if zxid < self.latest_zxid {
            return Err(Error::Protocol(format!("zxid {zxid:#x} after {:#x}", self.latest_zxid)));
        }
        if zxid > self.latest_zxid && counts {
            self.transactions.push(Transaction { zxid, time: earliest_ms..=now_ms() });
        }
        self.latest_zxid = zxid;
        Ok(self.transactions.len() as i64)
    }

    /// Names a zxid that a header has carried.
    pub fn zxid(&self, zxid: i64) -> Result<i64> {
        match self.transactions.binary_search_by_key(&zxid, |transaction| transaction.zxid) {
            Ok(index) => Ok(index as i64 + 1),
            Err(_) if zxid <= 0 => Ok(zxid),
            Err(_) => Err(Error::Protocol(format!("zxid {zxid:#x}, which no write was given"))),
        }
    }

    pub fn session(&mut self, id: i64) -> i64 {
        let next = self.sessions.len() as i64 + 1;
        if id == 0 { 0 } else { *self.sessions.entry(id).or_insert(next) }
    }

    pub fn stat(&mut self, stat: Stat) -> Result<Stat> {
        let (czxid, mzxid) = (self.zxid(stat.czxid)?, self.zxid(stat.mzxid)?);
        Ok(Stat {
            czxid,
            mzxid,
            pzxid: self.zxid(stat.pzxid)?,
            ctime: self.time(stat.ctime, czxid)?,
            mtime: self.time(stat.mtime, mzxid)?,
            ephemeral_owner: self.session(stat.ephemeral_owner),
            ..stat
        })
    }

    fn time(&mut self, time: i64, rank: i64) -> Result<i64> {
        if rank <= 0 {
            return Ok(time);
        }
        let possible = &mut self.transactions[rank as usize - 1].time;
        if !possible.contains(&time) {
            return Err(Error::Protocol(format!("time {time} for a write made in {possible:?}")));
        }
        *possible = time..=time;
        Ok(rank)
    }
}
