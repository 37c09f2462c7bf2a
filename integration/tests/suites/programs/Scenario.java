import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;

/** What the Java programs share: assertions, and work that goes on while the leader is killed. */
final class Scenario {
    static final int SESSION_TIMEOUT_MS = 30_000;
    private static final Duration PATIENCE = Duration.ofSeconds(60);
    private static final int ROUNDS_ON_EACH_SIDE = 10;

    interface Step {
        void run(int round) throws Exception;
    }

    /** Makes a failure in any thread end the program, which the clients' threads would outlive. */
    static void exitOnFailure() {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
    }

    static void check(boolean holds, String claim) {
        if (!holds) {
            throw new AssertionError("not true: " + claim);
        }
    }

    static void checkEqual(Object actual, Object expected, String what) {
        check(Objects.equals(actual, expected), what + " is " + expected + "; it is " + actual);
    }

    static void passed(String name) {
        System.out.println("ok: " + name);
    }

    static void await(String what, Callable<Boolean> condition) throws Exception {
        Instant deadline = Instant.now().plus(PATIENCE);
        while (!condition.call()) {
            check(Instant.now().isBefore(deadline), "in time, " + what);
            Thread.sleep(10);
        }
    }

    /** Repeats each step on a thread of its own. All must make progress before and after the kill. */
    static void repeatThroughLeaderKill(List<Step> steps) throws Exception {
        List<Worker> workers = new ArrayList<>();
        steps.forEach(step -> workers.add(new Worker(step)));
        workers.forEach(Thread::start);
        awaitProgress(workers);
        System.out.println("kill the leader");
        check(System.in.read() == '\n', "the leader has been killed");
        awaitProgress(workers);
        workers.forEach(worker -> worker.stopping = true);
        await("the workers stop", () -> workers.stream().noneMatch(Thread::isAlive));
    }

    private static void awaitProgress(List<Worker> workers) throws Exception {
        workers.forEach(worker -> worker.goal = worker.round + ROUNDS_ON_EACH_SIDE);
        for (Worker worker : workers) {
            await("worker " + workers.indexOf(worker) + " gets on", () -> worker.round >= worker.goal);
        }
    }

    private static final class Worker extends Thread {
        private final Step step;
        volatile int round;
        volatile boolean stopping;
        int goal;

        Worker(Step step) {
            this.step = step;
        }

        @Override
        public void run() {
            try {
                for (; !stopping; round++) {
                    step.run(round);
                }
            } catch (Exception failure) {
                throw new AssertionError(failure);
            }
        }
    }
}
