import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import * as http from 'node:http';
import * as http2 from 'node:http2';
import type { AddressInfo, Server, Socket } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { decode, encode } from 'dns-packet';
import { makeCertificate } from './certificates.js';
import { temporaryDirectory } from './temporary-directory.js';

function makeRepository() {
  const directory = temporaryDirectory();
  writeFileSync(join(directory, 'README'), 'cloned');
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@outside.test', '-c', 'commit.gpgSign=false'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'Begin']])
    execFileSync('git', args, { cwd: directory, stdio: 'pipe' });
  return directory;
}

function makePackage() {
  const directory = temporaryDirectory();
  writeFileSync(join(directory, 'package.json'), JSON.stringify({ name: 'greeting', version: '1.0.0' }));
  writeFileSync(join(directory, 'index.js'), 'module.exports = "installed";');
  return execFileSync('tar', ['-cz', '--transform', 's,^,package/,', 'package.json', 'index.js'], {
    cwd: directory,
  });
}

/**
 * What stands for the internet: a name server that knows every name, and servers for `*.outside.test`, all on
 * one loopback address. They are an API, a Git host, an npm registry, a gRPC service and a WebSocket echo.
 */
export class Outside {
  readonly address = `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
  readonly authority = makeCertificate();
  readonly ports = { http: 0, https: 0, dns: 0 };
  readonly lookups: string[] = [];
  readonly requests: { url: string; headers: http.IncomingHttpHeaders }[] = [];
  /** The open answers to `/hold`, which the test writes to and ends. */
  readonly held = new Set<http.ServerResponse>();

  private readonly repository = makeRepository();
  private readonly tarball = makePackage();
  private readonly closers: (() => unknown)[] = [];

  /** For a Torpor that can reach this, and nothing else. */
  get environment() {
    return {
      TORPOR_EGRESS_RESOLVERS: `${this.address}:${this.ports.dns}`,
      TORPOR_EGRESS_ALLOW_RANGES: this.address,
      TORPOR_EGRESS_CA_FILE: this.authority.certFile,
    };
  }

  async start() {
    const { certFile, keyFile } = makeCertificate({ issuer: this.authority, names: 'DNS:*.outside.test' });
    const tls = { cert: readFileSync(certFile), key: readFileSync(keyFile), allowHTTP1: true };
    this.ports.https = await this.listen(http2.createSecureServer(tls), 0);
    this.ports.http = await this.listenForHttp(0);
    const dns = createSocket('udp4').bind(0, this.address);
    dns.on('message', (datagram, { port, address }) => {
      const { id, questions = [] } = decode(datagram);
      this.lookups.push(...questions.map(({ name }) => name));
      const answers = questions.map(({ name }) => ({ type: 'A' as const, name, ttl: 0, data: this.address }));
      dns.send(encode({ id, type: 'response', questions, answers }), port, address);
    });
    await once(dns, 'listening');
    this.ports.dns = dns.address().port;
    this.closers.push(() => dns.close());
  }

  stop() {
    for (const close of this.closers.splice(0)) close();
  }

  listenForHttp(port: number) {
    const server = http.createServer().on('upgrade', (_, socket: Duplex) => {
      socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
      socket.on('error', () => {}).pipe(socket);
    });
    return this.listen(server, port);
  }

  private async listen(server: Server, port: number) {
    server.on('request', (request, response) =>
      this.serve(request, response).catch(() => response.destroy()),
    );
    server.on('connection', (socket: Socket) => this.closers.push(() => socket.destroy()));
    await once(server.listen(port, this.address), 'listening');
    this.closers.push(() => server.close());
    return (server.address() as AddressInfo).port;
  }

  private async serve(request: http.IncomingMessage, response: http.ServerResponse) {
    const { url = '', headers } = request;
    this.requests.push({ url, headers });
    const body = await buffer(request);
    const uploadPack = (...flags: string[]) =>
      execFileSync('git', ['upload-pack', '--stateless-rpc', ...flags, this.repository], { input: body });
    switch (url) {
      case '/hello':
        return response.end('hello');
      case '/echo':
        return response.end(body);
      case '/hold':
        this.held.add(response.on('close', () => this.held.delete(response)));
        return response.write('held');
      case '/test.Echo/Echo':
        response.setHeader('content-type', 'application/grpc');
        response.addTrailers({ 'grpc-status': '0' });
        return response.end(body);
      case '/repo/info/refs?service=git-upload-pack':
        response.setHeader('content-type', 'application/x-git-upload-pack-advertisement');
        return response.end(`001e# service=git-upload-pack\n0000${uploadPack('--advertise-refs')}`);
      case '/repo/git-upload-pack':
        response.setHeader('content-type', 'application/x-git-upload-pack-result');
        return response.end(uploadPack());
      case '/greeting': {
        const dist = { tarball: `https://${headers.host}/greeting.tgz` };
        const versions = { '1.0.0': { name: 'greeting', version: '1.0.0', dist } };
        return response.end(JSON.stringify({ name: 'greeting', 'dist-tags': { latest: '1.0.0' }, versions }));
      }
      case '/greeting.tgz':
        return response.end(this.tarball);
      default:
        return response.writeHead(404).end();
    }
  }
}
