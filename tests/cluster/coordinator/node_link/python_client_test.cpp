// Kubernetes' official Python client, and the WebSocket protocols that kubectl does not use.
#include "tests/cluster/coordinator/node_link/streams.h"
#include "tests/support/etcd_cluster.h"

namespace podkeeper::testing {
namespace {

// The client reads a frame only when its socket is readable, so it would miss one that shared a TLS record with the
// frame before. The padding makes frames queue up on the way.
constexpr const char* kQueuedFramesScript = R"(
for padding in 0, 3_000_000:
    lines = 'for n in $(seq 2000); do echo $n; echo $n >&2; done'
    session = execute('box', f'head -c {padding} /dev/zero; {lines}; read end', stdin=True, binary=True)
    out, err = bytearray(), bytearray()
    while not (out.endswith(b'2000\n') and err.endswith(b'2000\n')):
        assert not session.sock.sock.pending(), 'two frames share a record'
        session.update(timeout=20)
        out += session._channels.pop(1, b'')
        err += session._channels.pop(2, b'')
    session.write_stdin('\n')
    session.run_forever(timeout=20)
    print(len(out) - padding, len(err), session.returncode)
)";
constexpr const char* kQueuedFramesOutput = "8893 8893 0\n8893 8893 0\n";

class PythonClient : public KubectlTest {
 protected:
  void SetUp() override {
    if (!path_exists(python_program())) GTEST_SKIP() << kLacksPython;
    KubectlTest::SetUp();
  }
  void start_cluster() override { start("a b"); }

  void run_on_b(PodBuilder pod, const std::string& first_output) {
    apply(pod.spec("nodeName", "b").yaml());
    node().await_output({"logs", pod.name()}, first_output);
  }
  void run_box() { run_on_b({"box", {"sh", "-c", "echo up; exec sleep 1000"}}, "up"); }
  std::string python(const std::string& script) { return run_python_client(node().path("kubeconfig"), script); }
};

TEST_F(PythonClient, CreatesWatchesListsAndDeletes) {
  EXPECT_EQ(python(R"(
print([(node.metadata.name, node.status.node_info.operating_system) for node in core.list_node().items])
since = core.list_namespaced_pod('default').metadata.resource_version
container = client.V1Container(name='main', image='host', command=['sh', '-c', 'echo made; exec sleep 1000'])
core.create_namespaced_pod('default', client.V1Pod(metadata=client.V1ObjectMeta(name='made', labels={'by': 'python'}),
                                                   spec=client.V1PodSpec(containers=[container], node_name='b')))
events = watch.Watch().stream(core.list_namespaced_pod, 'default', resource_version=since, timeout_seconds=60)
print(next(events)['type'])
status = next(event['object'].status for event in events if event['object'].status.phase == 'Running')
print(status.container_statuses[0].container_id[:7])
print(next(watch.Watch().stream(core.read_namespaced_pod_log, 'made', 'default')))
print([pod.metadata.name for pod in core.list_pod_for_all_namespaces(label_selector='by=python').items])
metrics = client.CustomObjectsApi().list_namespaced_custom_object('metrics.k8s.io', 'v1beta1', 'default', 'pods')
print([container['name'] for container in metrics['items'][0]['containers']])
core.delete_namespaced_pod('made', 'default')
print(next(event['object'].metadata.name for event in events if event['type'] == 'DELETED'))
)"),
            "[('a', 'linux'), ('b', 'linux')]\nADDED\nhost://\nmade\n['made']\n['main']\nmade\n");
}

TEST_F(PythonClient, ExecGivesOutputInputAndTheExitCode) {
  run_box();

  EXPECT_EQ(python(R"(
session = execute('box', 'read word; echo $word; echo wrong >&2; exit 7', stdin=True)
session.write_stdin('hello\n')
session.run_forever(timeout=20)
print(repr(session.read_stdout()), repr(session.read_stderr()), session.returncode)
session = execute('box', r'yes $(printf "\342\202\254") | tr -d "\n" | head -c 900000')
session.run_forever(timeout=20)
print(session.read_stdout() == '\u20ac' * 300000)
session = execute('box', r'printf "ab\342"; read end', stdin=True, binary=True)
while len(session.peek_stdout(timeout=20)) < 3: session.update(timeout=1)
print(session.read_stdout())
)"),
            "'hello\\n' 'wrong\\n' 7\nTrue\nb'ab\\xe2'\n");
  EXPECT_EQ(python(kQueuedFramesScript), kQueuedFramesOutput);
}

TEST_F(PythonClient, EachProtocolOfExecBeginsWithAnEmptyMessageAndEndsInItsOwnWay) {
  run_box();

  EXPECT_EQ(python(R"(
print(messages('box/exec?command=true&stdout=1&stderr=1', 'v4.channel.k8s.io'))
print(messages('box/exec?command=true&stderr=1', 'channel.k8s.io'))
print(messages('box/exec?command=false&stdin=1', ''))
print(websocket('box/exec?command=true&stdout=1', 'v9.channel.k8s.io, v5.channel.k8s.io, v4.channel.k8s.io')
      .getheaders()['sec-websocket-protocol'])
)"),
            R"([b'\x01', b'\x03{"metadata":{},"status":"Success"}']
[b'\x02']
[b'\x03', b'\x03command terminated with exit code 1']
v5.channel.k8s.io
)");
  EXPECT_THAT(python("print(refusal('box/exec?command=true&stdout=1', 'v9.channel.k8s.io'))"),
              AllOf(HasSubstr("400"), HasSubstr("one of the protocols v5.channel.k8s.io, v4.channel.k8s.io")));
}

TEST_F(PythonClient, AttachRunsNoCommand) {
  run_on_b(PodBuilder{"box", {"sh", "-c", "echo up; read word; echo got $word"}}.with("stdin", "true"), "up");

  EXPECT_EQ(python(R"(
link = websocket('box/attach?stdin=1&stdout=1&command=echo&command=smuggled', 'v4.channel.k8s.io')
link.send_binary(b'\0it\n')
print([link.recv() for _ in range(3)])
)"),
            R"([b'\x01', b'\x01got it\n', b'\x03{"metadata":{},"status":"Success"}'])"
            "\n");
}

TEST_F(PythonClient, AClientOrAMessagePastItsLimitIsRefused) {
  run_box();

  EXPECT_THAT(python(R"(
import select
links = [websocket('box/attach?stdout=1', 'v4.channel.k8s.io') for _ in range(17)]
for link in links: link.recv()
print(select.select(links, [], [], 20)[0][0].recv())
link = websocket('box/exec?stdin=1&stdout=1&command=cat', 'v4.channel.k8s.io')
link.recv()
link.sock.sendall(b'\x82\xff' + (16 * 2**20 + 1).to_bytes(8, 'big') + b'mask')
print('closed with', int.from_bytes(link.recv_data()[1][:2], 'big'))
)"),
              AllOf(HasSubstr("16 clients are attached"), HasSubstr("closed with 1009")));
}

TEST_F(PythonClient, ForwardsPorts) {
  run_on_b(loopback_server("server"), "listening");

  EXPECT_EQ(python(R"(
import os, threading
def forward(ports): return portforward(core.connect_get_namespaced_pod_portforward, 'server', 'default', ports=ports)
both = forward('7000,7009')
data, echo = os.urandom(3_000_000), both.socket(7000)
threading.Thread(target=echo.sendall, args=(data,)).start()
print(echo.makefile('rb').read(len(data)) == data, both.error(7000))
print(both.socket(7009).recv(1), both.error(7009))
both.close()
single = forward('7003')
single.socket(7003).sendall(b'x')
print(single.socket(7003).recv(1))
)"),
            "True None\nb'' in the pod, connect to 127.0.0.1:7009: Connection refused\nb''\n");
  EXPECT_THAT(python(R"(
for query in '', '?ports=80,65536', '?ports=' + ','.join(map(str, range(1, 130))):
    print(refusal('server/portforward' + query, 'v4.channel.k8s.io'))
)"),
              AllOf(HasSubstr("needs the parameter ports"), HasSubstr("is not a number"), HasSubstr("at most 128")));
  await("the helpers to end", [&] { return call_helpers_of(node("b")).empty(); });
}

TEST_F(PythonClient, FollowsLogsOverHttpAndOverAWebSocket) {
  run_on_b(PodBuilder{"box", {"sh", "-c", "echo first; cat"}}.with("stdin", "true"), "first");

  EXPECT_EQ(python(R"(
lines = watch.Watch().stream(core.read_namespaced_pod_log, 'box', 'default')
link = websocket('box/log?follow=true', 'binary.k8s.io')
print(next(lines), [link.recv(), link.recv()])
websocket('box/attach?stdin=1', 'v4.channel.k8s.io').send_binary(b'\0second\n')
print(next(lines), link.recv())
print(messages('box/log?tailLines=1', 'base64.binary.k8s.io'), messages('box/log?limitBytes=3', ''))
)"),
            "first [b'', b'first\\n']\nsecond b'second\\n'\n[b'', b'c2Vjb25kCg=='] [b'', b'fir']\n");
  await("the helpers to end", [&] { return call_helpers_of(node("b")).empty(); });
}

using PythonClientOfAFollower = MachineTest;

TEST_F(PythonClientOfAFollower, GetsOneFrameInEachRecordAndForwardsPorts) {
  if (!path_exists(python_program())) GTEST_SKIP() << kLacksPython;
  EtcdCluster lab;
  RealNode& machine = (*lab)["a"];
  machine.start_agent();
  lab->apply(loopback_server("box").yaml());
  machine.await_output({"logs", "box"}, "listening");
  const std::string follower = lab.leader() == "b" ? "c" : "b";
  write_text(machine.path("kubeconfig"),
             (*lab)[follower].output({"kubeconfig", "--address", EtcdCluster::address_of(follower) + ":7443"}));

  EXPECT_EQ(run_python_client(machine.path("kubeconfig"), kQueuedFramesScript), kQueuedFramesOutput);
  // That machine runs no agent, so its command goes through its coordinator.
  Process forwarder{(*lab)[follower].command({"port-forward", "box", ":7001"})};
  EXPECT_EQ(exchange_with(await_local_port(forwarder, 7001), "hello"), "5");
}

}  // namespace
}  // namespace podkeeper::testing
