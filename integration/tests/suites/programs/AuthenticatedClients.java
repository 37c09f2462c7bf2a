import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.Watcher.Event.EventType;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ConnectStringParser;
import org.apache.zookeeper.client.HostProvider;
import org.apache.zookeeper.client.ZKClientConfig;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Id;

/**
 * Alice has a session on each server, and a node that only she may use. Bob is known to the
 * servers but may not use it, and an impostor who claims to be Alice does not get in.
 *
 * <p>Arguments: "sasl", the connect string and a JAAS file with a section for each of the three;
 * or "x509", the connect string and the password of the stores in the current directory.
 */
final class AuthenticatedClients {
    private static String scheme;
    private static String servers;
    private static String secret;

    public static void main(String[] arguments) throws Exception {
        Scenario.exitOnFailure();
        scheme = arguments[0];
        servers = arguments[1];
        secret = arguments[2];
        List<ZooKeeper> alices = List.of(connect("alice", 0), connect("alice", 1), connect("alice", 2));
        ZooKeeper bob = connect("bob", 0);
        alices.get(0).create("/hers", null, ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.PERSISTENT);

        CountDownLatch watches = new CountDownLatch(alices.size());
        for (ZooKeeper alice : alices) {
            alice.create("/hers/session-", null, ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.EPHEMERAL_SEQUENTIAL);
            alice.getData("/hers", event -> {
                if (event.getType() == EventType.NodeDataChanged) {
                    watches.countDown();
                }
            }, null);
        }
        checkAccess(alices, bob);
        Scenario.passed("before");

        writeThroughLeaderKill(alices);
        Scenario.passed("writes");
        checkAccess(alices, bob);
        Scenario.passed("after");
        alices.get(0).setData("/hers", null, 0);
        Scenario.await("every watch fires", () -> watches.getCount() == 0);
        Scenario.passed("watches");
        System.exit(0);
    }

    private static void writeThroughLeaderKill(List<ZooKeeper> alices) throws Exception {
        Set<String> acknowledged = ConcurrentHashMap.newKeySet();
        List<Scenario.Step> steps = new ArrayList<>();
        for (ZooKeeper alice : alices) {
            steps.add(round -> acknowledged.add(onceConnected(() -> alice.create(
                    "/hers/", null, ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.PERSISTENT_SEQUENTIAL))));
        }
        Scenario.repeatThroughLeaderKill(steps);
        // A write puts this session's reads after all the others' writes.
        alices.get(0).create("/finished", null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        alices.get(0).getChildren("/hers", false).forEach(name -> acknowledged.remove("/hers/" + name));
        Scenario.checkEqual(acknowledged, Set.of(), "the set of lost writes");
    }

    private static void checkAccess(List<ZooKeeper> alices, ZooKeeper bob) throws Exception {
        String name = scheme.equals("sasl") ? "alice" : "CN=alice,O=Example";
        for (ZooKeeper alice : alices) {
            Scenario.checkEqual(alice.getACL("/hers", null),
                    List.of(new ACL(ZooDefs.Perms.ALL, new Id(scheme, name))), "the ACL");
            Scenario.check(alice.whoAmI().stream().anyMatch(
                    identity -> identity.getAuthScheme().equals(scheme) && identity.getUser().equals(name)),
                    "whoAmI names " + name);
            Scenario.checkEqual(alice.getEphemerals().size(), 1, "the number of her ephemeral nodes");
        }
        Scenario.checkEqual(failureOf(() -> onceConnected(() -> bob.setData("/hers", null, -1))),
                Code.NOAUTH, "the answer to Bob");

        // A request fails with the first attempt to connect, so each server gets its own impostor.
        for (int first = 0; first < alices.size(); first++) {
            try (ZooKeeper impostor = connect("impostor", first)) {
                Code answer = failureOf(() -> impostor.exists("/", false));
                Scenario.check(answer == Code.AUTHFAILED || answer == Code.CONNECTIONLOSS,
                        "the impostor is turned away, with " + answer);
            }
        }
    }

    private static Code failureOf(Callable<?> request) throws Exception {
        try {
            request.call();
            return Code.OK;
        } catch (KeeperException failure) {
            return failure.code();
        }
    }

    private static <T> T onceConnected(Callable<T> request) throws Exception {
        while (true) {
            try {
                return request.call();
            } catch (KeeperException.ConnectionLossException lost) {
                // The client is trying the next server, and holds the next request until then.
            }
        }
    }

    private static ZooKeeper connect(String user, int firstServer) throws Exception {
        ZKClientConfig config = new ZKClientConfig();
        if (scheme.equals("sasl")) {
            System.setProperty("java.security.auth.login.config", secret);
            config.setProperty("zookeeper.sasl.clientconfig", user);
        } else {
            config.setProperty("zookeeper.client.secure", "true");
            config.setProperty("zookeeper.clientCnxnSocket", "org.apache.zookeeper.ClientCnxnSocketNetty");
            config.setProperty("zookeeper.ssl.keyStore.location", user + ".p12");
            config.setProperty("zookeeper.ssl.keyStore.password", secret);
            config.setProperty("zookeeper.ssl.trustStore.location", "trusted.jks");
            config.setProperty("zookeeper.ssl.trustStore.password", secret);
        }
        return new ZooKeeper(servers, Scenario.SESSION_TIMEOUT_MS, event -> {}, false,
                new InTurn(firstServer), config);
    }

    /** Replaces the random choice of a server, so that one session is sure to be on the leader. */
    private static final class InTurn implements HostProvider {
        private final List<InetSocketAddress> addresses = new ConnectStringParser(servers).getServerAddresses();

        InTurn(int first) {
            Collections.rotate(addresses, 1 - first);
        }

        @Override
        public int size() {
            return addresses.size();
        }

        @Override
        public InetSocketAddress next(long spinDelay) {
            Collections.rotate(addresses, -1);
            return new InetSocketAddress(addresses.get(0).getHostString(), addresses.get(0).getPort());
        }

        @Override
        public void onConnected() {}

        @Override
        public boolean updateServerList(Collection<InetSocketAddress> list, InetSocketAddress current) {
            throw new UnsupportedOperationException();
        }
    }
}
