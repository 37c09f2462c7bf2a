//! The load generator reports only what the servers really did.

use std::io;
use std::time::Duration;

use integration::client::Client;
use integration::load::{Generator, Operation, Workload, clean_up};

use crate::servers::on_dev;

const A_MOMENT: Duration = Duration::from_millis(200);

fn workload(operation: Operation, value_bytes: usize) -> Workload {
    // A window longer than the script makes every refill wrap around.
    Workload { operation, connections: 3, window: 50, value_bytes, nodes: 30 }
}

#[test]
fn its_counts_agree_with_the_tree() {
    on_dev(|servers| {
        let run = |workload: Workload, duration| -> io::Result<_> {
            let mut generator = Generator::connect(&servers, &workload)?;
            let operations = generator.run(duration)?.operations();
            generator.close()?;
            let tree = Client::connect(servers[1])?.walk("/load")?;
            clean_up(servers[0])?;
            Ok((operations, tree))
        };
        for value_bytes in [100, 64 << 10] {
            let (operations, tree) = run(workload(Operation::Set, value_bytes), A_MOMENT).unwrap();
            let versions: i32 = tree.values().map(|(_, stat)| stat.version).sum();
            assert!(operations >= 150);
            assert_eq!(operations, versions as u64);
        }
        let creates = workload(Operation::Create, 100);
        let (operations, tree) = run(creates, Duration::MAX).unwrap();
        assert_eq!((operations, tree.len()), (30, 1 + 3 + 30));
        assert!(tree.contains_key(&creates.last_created()));
    });
}

#[test]
fn an_error_reply_fails_the_run() {
    on_dev(|servers| {
        let mut generator = Generator::connect(&servers, &workload(Operation::Mixed, 100)).unwrap();
        generator.run(A_MOMENT).unwrap();
        Client::connect(servers[0]).unwrap().delete("/load/0007").unwrap();
        let error = generator.run(A_MOMENT).unwrap_err();
        assert!(error.to_string().contains("error -101"), "{error}");
    });
}
