import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { identityOf, preconditionFailed, present, refOf } from '#domain';
import { Background, Bus, currentPrincipal } from '#messaging';
import * as pb from '#protocol';
import { CommandSession, type Door } from '#relay-services';
import { Connector, retryPolicy, routerCertificateFrom, Tunnels, Wait, Wakes, WakingConfig } from '#waking';
import { MaskedTail } from './masked-tail.js';

const commandSeconds = 30;
const parkingLimit = 256;

/** A member's first wake may have to wait for its image to be unpacked. */
const waking: WakingConfig = {
  wakeTimeoutMs: 120_000,
  wakeQueueLimit: 2048,
  parkingLimit,
  retry: retryPolicy(parkingLimit),
  concurrentWakes: 16,
};

/** For a sandbox that does not end the command by itself. */
const callLimitMs = waking.wakeTimeoutMs + 2 * commandSeconds * 1000;

const failed = (message: string): Error => preconditionFailed('HOOK_FAILED', message);

/** Runs hooks' commands, through a tunnel to the member's worker as `torpor exec` does. */
@Injectable()
export class MemberCommands {
  constructor(
    private readonly connector: Connector,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  async run(member: pb.ActorRecord, command: pb.HookCommand): Promise<pb.HookCommandResult> {
    const request = { member: refOf(member.metadata), stack: member.stack?.name, env: command.env };
    const { env, secretValues } = await this.bus.call(
      pb.BlueprintWorkService.method.clearHookCommand,
      request,
    );
    const spec = create(pb.CommandSpecSchema, { args: command.args, env, timeoutSeconds: commandSeconds });
    const stop = new AbortController();
    const abort = (): void => stop.abort(failed(`The command in ${request.member.name} did not end.`));
    const limit = setTimeout(abort, callLimitMs);
    this.background.signal.addEventListener('abort', abort);
    try {
      const session = await CommandSession.start(this.doorTo(member, command.container, stop), spec, {
        foreground: true,
        stdin: true,
      });
      session
        .write(Buffer.from(command.stdin))
        .then(() => session.closeInput())
        .catch(() => {});
      const outputs = { stdout: new MaskedTail(secretValues), stderr: new MaskedTail(secretValues) };
      let exit: pb.CommandExit | undefined;
      for await (const { event } of session.events()) {
        if (event.case === 'stdout' || event.case === 'stderr') outputs[event.case].append(event.value);
        if (event.case === 'exited') exit = event.value;
      }
      if (!exit || exit.timedOut)
        throw failed(`The command in ${request.member.name} took over ${commandSeconds} s.`);
      return create(pb.HookCommandResultSchema, {
        exitCode: exit.code,
        stdout: outputs.stdout.text,
        stderr: outputs.stderr.text,
      });
    } finally {
      clearTimeout(limit);
      this.background.signal.removeEventListener('abort', abort);
      stop.abort();
    }
  }

  private doorTo(member: pb.ActorRecord, wanted: string, stop: AbortController): Door {
    const actor = identityOf(member);
    const names = present(member.template).containers.map(({ name }) => name);
    const container = wanted || present(names[0]);
    if (!names.includes(container))
      throw failed(`${actor.name} has no such container. It has: ${names.join(', ')}.`);
    const service = { name: 'commands' as const, container };
    const destination = { actor, placement: undefined, principal: currentPrincipal(), port: 0, service };
    return {
      container,
      signal: stop.signal,
      open: () => this.connector.connect(destination, new Wait(actor, stop)),
      // The hook is begun afresh instead.
      reopen: () => Promise.reject(failed(`${actor.name} stopped during a command.`)),
    };
  }
}

export const commandProviders = [
  MemberCommands,
  Connector,
  Wakes,
  { provide: WakingConfig, useValue: waking },
  {
    provide: Tunnels,
    inject: [Bus, Background],
    useFactory: (bus: Bus, background: Background) => new Tunnels(routerCertificateFrom(bus), background),
  },
];
