// A session on each of three servers, whose addresses are the arguments, outlives the leader.

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zookeeper/zookeeper.h>

enum { CLIENTS = 3, TIMEOUT_MS = 30000, PATIENCE_S = 60, ROUNDS = 20, PIPELINE = 1000 };

#define CHECK(claim)                                                    \
    do {                                                                \
        if (!(claim)) {                                                 \
            fprintf(stderr, "line %d: not true: %s\n", __LINE__, #claim); \
            _exit(1);                                                   \
        }                                                               \
    } while (0)

#define AWAIT(claim)                                                    \
    for (time_t deadline = time(NULL) + PATIENCE_S; !(claim); usleep(10000)) \
    CHECK(time(NULL) < deadline || (claim))

struct client {
    zhandle_t *handle;
    int64_t session;
    char ephemeral[32];
    pthread_t thread;
    atomic_int increments, in_doubt;
    atomic_int created, changed, children_changed;
    atomic_int answers;
};

static struct client clients[CLIENTS];
static atomic_bool stopping;

#define EACH(name) for (struct client *name = clients; name < clients + CLIENTS; name++)

static void on_event(zhandle_t *handle, int type, int state, const char *path, void *context) {
    (void)handle;
    struct client *client = context;
    CHECK(state != ZOO_EXPIRED_SESSION_STATE && state != ZOO_AUTH_FAILED_STATE);
    client->created += type == ZOO_CREATED_EVENT && !strcmp(path, "/watched/child");
    client->changed += type == ZOO_CHANGED_EVENT && !strcmp(path, "/watched");
    client->children_changed += type == ZOO_CHILD_EVENT && !strcmp(path, "/watched");
}

static int create(struct client *client, const char *path, struct ACL_vector *acl, int mode) {
    return zoo_create(client->handle, path, "0", 1, acl, mode, NULL, 0);
}

static int read_number(struct client *client, const char *path, int *number, struct Stat *stat) {
    char text[16] = {0};
    int length = sizeof text - 1;
    int code = zoo_get(client->handle, path, 0, text, &length, stat);
    *number = atoi(text);
    return code;
}

static void open_session(struct client *client, char **servers) {
    int first = client - clients;
    char hosts[256];
    snprintf(hosts, sizeof hosts, "%s,%s,%s", servers[first], servers[(first + 1) % CLIENTS],
             servers[(first + 2) % CLIENTS]);
    client->handle = zookeeper_init(hosts, on_event, TIMEOUT_MS, NULL, client, 0);
    CHECK(client->handle);
    AWAIT(zoo_state(client->handle) == ZOO_CONNECTED_STATE);
    CHECK(!strcmp(zoo_get_current_server(client->handle), servers[first]));
    client->session = zoo_client_id(client->handle)->client_id;

    char credential[32];
    int length = snprintf(credential, sizeof credential, "user%d:secret", first);
    CHECK(zoo_add_auth(client->handle, "digest", credential, length, NULL, NULL) == ZOK);
    snprintf(client->ephemeral, sizeof client->ephemeral, "/session%d", first);
    CHECK(create(client, client->ephemeral, &ZOO_CREATOR_ALL_ACL, ZOO_EPHEMERAL) == ZOK);
}

static void set_watches(struct client *client) {
    struct Stat stat;
    struct String_vector children;
    AWAIT(zoo_exists(client->handle, "/watched", 0, &stat) == ZOK);
    CHECK(zoo_exists(client->handle, "/watched", 1, &stat) == ZOK);
    CHECK(zoo_exists(client->handle, "/watched/child", 1, &stat) == ZNONODE);
    CHECK(zoo_get_children(client->handle, "/watched", 1, &children) == ZOK);
    deallocate_String_vector(&children);
}

// Each increment is a multi that also adds a child to the counter.
static void *count(void *context) {
    struct client *client = context;
    while (!stopping) {
        int number;
        struct Stat stat;
        int code = read_number(client, "/counter", &number, &stat);
        if (code == ZOK) {
            char text[16];
            int length = snprintf(text, sizeof text, "%d", number + 1);
            zoo_op_t steps[2];
            zoo_op_result_t results[2];
            zoo_create_op_init(&steps[0], "/counter/", NULL, -1, &ZOO_OPEN_ACL_UNSAFE,
                               ZOO_PERSISTENT_SEQUENTIAL, NULL, 0);
            zoo_set_op_init(&steps[1], "/counter", text, length, stat.version, NULL);
            code = zoo_multi(client->handle, 2, steps, results);
            client->increments += code == ZOK;
            client->in_doubt += code == ZCONNECTIONLOSS;
        }
        CHECK(code == ZOK || code == ZBADVERSION || code == ZCONNECTIONLOSS);
        // Without a pause, the client nearest to the leader could win every race.
        usleep(rand() % 2000);
    }
    return NULL;
}

static void await_progress(void) {
    EACH(client) {
        int goal = client->increments + ROUNDS;
        AWAIT(client->increments >= goal);
    }
}

static void count_through_leader_kill(void) {
    EACH(client) CHECK(pthread_create(&client->thread, NULL, count, client) == 0);
    await_progress();
    puts("kill the leader");
    CHECK(getchar() == '\n');
    await_progress();
    stopping = true;

    int increments = 0, in_doubt = 0, number;
    EACH(client) {
        pthread_join(client->thread, NULL);
        increments += client->increments;
        in_doubt += client->in_doubt;
    }
    // A write puts this session's reads after all the others' writes.
    CHECK(create(clients, "/finished", &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT) == ZOK);
    struct Stat stat;
    CHECK(read_number(clients, "/counter", &number, &stat) == ZOK);
    CHECK(increments <= number && number <= increments + in_doubt);
    CHECK(stat.numChildren == number && stat.version == number);
    puts("ok: counter");
}

static void check_sessions_and_acls(void) {
    int number;
    struct Stat stat;
    EACH(client) {
        CHECK(zoo_client_id(client->handle)->client_id == client->session);
        CHECK(read_number(client, client->ephemeral, &number, &stat) == ZOK);
        CHECK(stat.ephemeralOwner == client->session);
    }
    puts("ok: sessions");
    EACH(client) EACH(owner) {
        int due = client == owner ? ZOK : ZNOAUTH;
        CHECK(zoo_set(client->handle, owner->ephemeral, "1", 1, -1) == due);
    }
    puts("ok: acls");
}

static void check_watches(void) {
    EACH(client) CHECK(client->created + client->changed + client->children_changed == 0);
    CHECK(zoo_set(clients->handle, "/watched", "1", 1, -1) == ZOK);
    CHECK(create(clients, "/watched/child", &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT) == ZOK);
    EACH(client) AWAIT(client->created == 1 && client->changed == 1 && client->children_changed == 1);
    puts("ok: watches");
}

static void on_answer(int code, const struct Stat *stat, const void *context) {
    struct client *client = (struct client *)context;
    CHECK(code == ZOK && stat->version == client->answers + 2);
    client->answers++;
}

// Each write names the version that the one before it leaves, so none may overtake another.
static void check_pipeline(void) {
    EACH(client) for (int version = 1; version <= PIPELINE; version++) {
        CHECK(zoo_aset(client->handle, client->ephemeral, "2", 1, version, on_answer, client) == ZOK);
    }
    EACH(client) AWAIT(client->answers == PIPELINE);
    puts("ok: pipeline");
}

static void check_close(void) {
    struct Stat stat;
    CHECK(zookeeper_close(clients[1].handle) == ZOK);
    time_t closed = time(NULL);
    AWAIT(zoo_exists(clients->handle, clients[1].ephemeral, 0, &stat) == ZNONODE);
    // It must not have been left to expire.
    CHECK(time(NULL) - closed < TIMEOUT_MS / 2000);
    puts("ok: close");
}

int main(int count, char **arguments) {
    CHECK(count == 1 + CLIENTS);
    setlinebuf(stdout);
    zoo_set_debug_level(ZOO_LOG_LEVEL_WARN);
    zoo_deterministic_conn_order(1);
    EACH(client) open_session(client, arguments + 1);
    CHECK(create(clients, "/counter", &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT) == ZOK);
    CHECK(create(clients, "/watched", &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT) == ZOK);
    EACH(client) set_watches(client);

    count_through_leader_kill();
    check_sessions_and_acls();
    check_watches();
    check_pipeline();
    check_close();
    return 0;
}
