//! Defects that lie in connections rather than in the protocol.

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, sink};
use zab_core::protocol::{SideBody, SideMessage};
use zab_core::{ClusterId, Incarnation, Lane, Notification, PeerAddress, ServerId};
use zab_core::{Stance, Transport};

use super::cluster::{Cluster, eventually, in_time};

fn address(host: &str) -> PeerAddress {
    PeerAddress { host: host.into(), main_port: 2888, side_port: 3888 }
}

#[tokio::test]
async fn zk_2164_wildcard_address() {
    let host_of = |id: ServerId| format!("server-{id}");
    let mut cluster = Cluster::with(3, |server| {
        for (&id, member) in &mut server.config.roster.0 {
            let host = if id == server.config.id { "0.0.0.0".into() } else { host_of(id) };
            member.address = Some(address(&host));
        }
    })
    .await;
    let (restarted, highest) = (ServerId(1), ServerId(3));
    cluster.write(restarted, "before").await;

    cluster.stop(restarted).await;
    let tap = cluster.server(highest).tap.clone();
    tap.dials.lock().clear();
    eventually(|| tap.dials.lock().iter().any(|(to, _)| *to == restarted)).await;
    cluster.start(restarted).await;
    assert_eq!(cluster.write(restarted, "after").await, 2);

    for id in cluster.cast::<3>().await {
        for (to, host) in cluster.server(id).tap.dials.lock().iter() {
            assert_eq!(*host, host_of(*to), "server {id} dialled it");
        }
    }
}

/// A frame with sound lengths, version and checksum around any payload.
fn frame(payload: &[u8]) -> Vec<u8> {
    let mut head = [&[1], payload].concat();
    head.extend(crc32fast::hash(&head).to_le_bytes());
    [&(head.len() as u32).to_le_bytes()[..], &[0; 4], &head].concat()
}

#[tokio::test]
async fn zk_3769_bad_notification() {
    let mut cluster = Cluster::of(3).await;
    let [leader, receiver, sender] = cluster.cast().await;
    cluster.stop(sender).await;
    let body = SideBody::Notification(Notification { round: 1, stance: Stance::Looking(None) });
    let vote = SideMessage { cluster: None, incarnation: Incarnation(1), body };
    let vote = minicbor::to_vec(vote).unwrap();
    let hello = minicbor::to_vec((sender, receiver)).unwrap();

    let transport = cluster.network.join(sender);
    let mut stream = transport.dial(receiver, &address(""), Lane::Side).await.unwrap().stream;
    stream.write_all(&[frame(&hello), frame(&vote)].concat()).await.unwrap();
    // More than a greeting comes back, so the connection is in use.
    let mut answers = (&mut stream).take(1000);
    assert_eq!(in_time(copy(&mut answers, &mut sink())).await.unwrap(), 1000);

    stream.write_all(&frame(&vote[..vote.len() - 1])).await.unwrap();
    // Whole votes keep the connection from being closed as idle.
    in_time(async { while stream.write_all(&frame(&vote)).await.is_ok() {} }).await;

    // The next election needs the receiver's ear for votes.
    cluster.stop(leader).await;
    cluster.start(sender).await;
    assert_eq!(cluster.write(receiver, "after").await, 1);
}

/// Dials a follower under its leader's id, with the leader's credentials or else `proven`'s.
async fn assert_gets_only_a_greeting(proven: Option<ServerId>, of: Option<ClusterId>) {
    let cluster = Cluster::of(3).await;
    let [leader, follower, _] = cluster.cast().await;
    let transport = cluster.network.join(proven.unwrap_or(leader));
    let mut stream = transport.dial(follower, &address(""), Lane::Side).await.unwrap().stream;
    stream.write_all(&frame(&minicbor::to_vec((leader, follower, of)).unwrap())).await.unwrap();

    let mut answer = Vec::new();
    in_time(stream.take(1000).read_to_end(&mut answer)).await.unwrap();
    let head_length = u32::from_le_bytes(*answer.first_chunk().unwrap());
    assert_eq!(answer.len(), 8 + head_length as usize, "it was sent the leader's beats");
}

#[tokio::test]
async fn a_peer_cannot_claim_another_id_than_it_has_proved() {
    assert_gets_only_a_greeting(Some(ServerId(4)), None).await;
}

#[tokio::test]
async fn a_namesake_from_another_cluster_does_not_take_a_members_place() {
    assert_gets_only_a_greeting(None, Some(ClusterId([7; 16]))).await;
}
