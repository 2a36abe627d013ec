/* A reset makes a MSG_WAITALL read short, and leaves its error for the next call. Whoever tried
 * to finish the read would use that error up. One caller is in writable code, outside the cache. */
#include "cpu.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

typedef ssize_t receiver(int socket, void *buffer, size_t size, int flags);

static receiver *writable_recv;
static struct sockaddr_in address = {.sin_family = AF_INET};
static int listener;

static void await(int connection, short events)
{
    CHECK(poll(&(struct pollfd){.fd = connection, .events = events}, 1, -1) == 1);
}

static void receive_after_reset(receiver *receive)
{
    static const char sent[] = "unfinished";
    int client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(client >= 0 && connect(client, (struct sockaddr *)&address, sizeof address) == 0);
    int server = accept(listener, NULL, NULL);
    CHECK(server >= 0 && write(server, sent, sizeof sent) == sizeof sent);
    await(client, POLLIN);
    struct linger abruptly = {.l_onoff = 1};
    CHECK(setsockopt(server, SOL_SOCKET, SO_LINGER, &abruptly, sizeof abruptly) == 0);
    CHECK(close(server) == 0);
    await(client, POLLERR);

    char buffer[2 * sizeof sent];
    CHECK(receive(client, buffer, sizeof buffer, MSG_WAITALL) == sizeof sent);
    CHECK(recv(client, buffer, sizeof buffer, 0) == -1 && errno == ECONNRESET);
    CHECK(close(client) == 0);
}

static void receive_both_ways(void)
{
    receive_after_reset(recv);
    receive_after_reset(writable_recv);
    hazard_idle();
}

int main(void)
{
    void *code = hazard_map(1, PROT_READ | PROT_WRITE | PROT_EXEC);
    cpu_write_system_call(code, SYS_recvfrom);
    writable_recv = (receiver *)code;

    socklen_t size = sizeof address;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(listener >= 0 && bind(listener, (struct sockaddr *)&address, size) == 0);
    CHECK(listen(listener, 1) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    hazard_repeat(receive_both_ways);
    return hazard_passed();
}
