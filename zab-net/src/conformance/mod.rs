//! What a node relies on in any [`Transport`], as a test that runs on yours.

mod cases;

use std::time::Duration;

use zab_core::{PeerAddress, ServerId, Transport};

const PATIENCE: Duration = Duration::from_secs(30);

/// Holds a transport to its contract. It takes a second or two, and a runtime with timers.
///
/// `join` starts the transport of a server and says where it listens. It is asked for servers 1
/// and 2, which must be able to reach each other, and for either again once that one is dropped.
///
/// ```
/// use zab_core::PeerAddress;
/// use zab_net::{MemoryNetwork, conformance::check_transport};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let network = MemoryNetwork::new();
/// let ignored = PeerAddress { host: String::new(), main_port: 0, side_port: 0 };
/// check_transport(async |id| (network.join(id), ignored.clone())).await;
/// # }
/// ```
///
/// # Panics
///
/// If the transport breaks a rule. The last line on standard output names the rule.
pub async fn check_transport<T: Transport>(join: impl AsyncFn(ServerId) -> (T, PeerAddress)) {
    macro_rules! run {
        ($($case:ident),*) => {$(
            println!("checking that {}", stringify!($case).replace('_', " "));
            let outcome = tokio::time::timeout(PATIENCE, cases::$case(&join)).await;
            outcome.expect(concat!(stringify!($case), " hung"));
        )*};
    }
    run!(
        both_ends_agree_on_the_lane_and_on_who_they_are,
        bytes_arrive_in_order_in_both_directions_at_once,
        either_server_can_dial_and_connections_are_independent,
        a_full_main_lane_does_not_delay_the_side_lane,
        dropping_a_connection_ends_the_other_side,
        bytes_flushed_before_a_drop_arrive,
        a_shutdown_ends_one_direction_after_its_bytes,
        connections_outlive_their_transports,
        a_cancelled_accept_loses_no_connection,
        a_peer_that_stalls_at_any_step_does_not_hold_up_the_next,
        a_server_that_left_is_unreachable_until_it_returns
    );
}
