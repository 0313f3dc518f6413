import { text } from 'node:stream/consumers';
import { untilListening, useSandboxes } from '#test-harness';

const bench = useSandboxes();

// Two connections stop being ready in one wait, and one of them is then closed.
const program = `
import select, socket
server = socket.create_server(('', 80))
poller = select.epoll()
def watched():
    peer = socket.create_connection(('127.0.0.1', 80)); end, _ = server.accept()
    poller.register(end, select.EPOLLIN)
    return end, peer
def fill(end, peer):
    peer.send(b'!'); select.select([end], [], [])

(kept, to_kept), (closed, to_closed) = watched(), watched()
fill(kept, to_kept); fill(closed, to_closed)
assert len(poller.poll(0)) == 2
kept.recv(1); closed.recv(1)
assert poller.poll(0) == []
poller.unregister(closed); closed.close(); to_closed.close()

sign_of_readiness = socket.create_server(('', 81))
while True:
    try: caller, _ = server.accept()
    except InterruptedError: continue
    before = len(poller.poll(0))
    fill(kept, to_kept); after = len(poller.poll(0)); kept.recv(1)
    caller.send(b'%d ready, then %d' % (before, after)); caller.close()
`;

it('restores an epoll with the descriptors that it watched, and none that it had dropped', async () => {
  const spec = bench.spec(bench.container(['python3', '-c', program]));
  let sandbox = await bench.boot(spec);
  await untilListening(sandbox, 81);
  for (let wake = 0; wake < 2; wake++) {
    sandbox = await bench.sleepAndWake(sandbox, spec);
    expect(await text(await sandbox.connect(80))).toBe('0 ready, then 1');
  }
});
