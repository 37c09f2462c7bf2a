import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.curator.ensemble.EnsembleProvider;
import org.apache.curator.ensemble.fixed.FixedEnsembleProvider;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.state.SessionConnectionStateErrorPolicy;
import org.apache.curator.retry.RetryForever;

/**
 * One Curator on each server works at every recipe at once.
 *
 * <p>Arguments: the connect string, the super user's credential, and the line of a new observer.
 * Each Curator is told of one server only, so the leader's can go on only if it has learnt of the
 * others from /zookeeper/config.
 */
final class CuratorClients {
    private final List<CuratorFramework> clients = new ArrayList<>();
    private final List<EnsembleProvider> providers = new ArrayList<>();

    public static void main(String[] arguments) throws Exception {
        Scenario.exitOnFailure();
        List<String> servers = List.of(arguments[0].split(","));
        CuratorClients curators = new CuratorClients(servers);
        curators.awaitKnowledgeOf(servers);
        curators.workAtRecipes();
        curators.trackObserver(servers, arguments[1], arguments[2]);
        System.exit(0);
    }

    private CuratorClients(List<String> servers) {
        for (String server : servers) {
            EnsembleProvider provider = new FixedEnsembleProvider(server);
            CuratorFramework client = CuratorFrameworkFactory.builder()
                    .ensembleProvider(provider)
                    .sessionTimeoutMs(Scenario.SESSION_TIMEOUT_MS)
                    .retryPolicy(new RetryForever(50))
                    // A latch's holder then leads until its session ends, as a mutex's does.
                    .connectionStateErrorPolicy(new SessionConnectionStateErrorPolicy())
                    .build();
            client.start();
            clients.add(client);
            providers.add(provider);
        }
    }

    private void workAtRecipes() throws Exception {
        List<Long> sessions = sessions();
        List<Recipes.Recipe> recipes = Recipes.all(clients);
        List<Scenario.Step> steps = new ArrayList<>();
        for (Recipes.Recipe recipe : recipes) {
            for (CuratorFramework client : clients) {
                steps.add(round -> recipe.step(client, clients.indexOf(client) + "-", round));
            }
        }
        Scenario.repeatThroughLeaderKill(steps);

        CuratorFramework reader = clients.get(0);
        // Curator's own sync does not wait, but a write does, and has the same effect.
        reader.create().forPath("/finished");
        for (Recipes.Recipe recipe : recipes) {
            recipe.check(reader);
            Scenario.passed(recipe.getClass().getSimpleName());
        }
        Scenario.checkEqual(sessions(), sessions, "the list of sessions");
        Scenario.passed("sessions");
    }

    private List<Long> sessions() throws Exception {
        List<Long> sessions = new ArrayList<>();
        for (CuratorFramework client : clients) {
            sessions.add(client.getZookeeperClient().getZooKeeper().getSessionId());
        }
        return sessions;
    }

    private void trackObserver(List<String> servers, String superUser, String line) throws Exception {
        CuratorFramework operator = clients.get(0);
        operator.getZookeeperClient().getZooKeeper().addAuthInfo("digest", superUser.getBytes());
        List<String> withObserver = new ArrayList<>(servers);
        withObserver.add(line.split(";")[1]);

        operator.reconfig().joining(line).forEnsemble();
        awaitKnowledgeOf(withObserver);
        operator.reconfig().leaving(line.split("[.=]")[1]).forEnsemble();
        awaitKnowledgeOf(servers);
        Scenario.passed("tracking");
    }

    private void awaitKnowledgeOf(List<String> servers) throws Exception {
        for (EnsembleProvider provider : providers) {
            Scenario.await("Curator learns of " + servers,
                    () -> Set.of(provider.getConnectionString().split(",")).equals(new HashSet<>(servers)));
        }
    }
}
