import { defaultDataDirectory } from '#sdk';
import type { Installation } from './children.js';

const shellWord = (text: string): string =>
  /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

export function summary({ directory, options, ports, token }: Installation): string {
  const ingress = `http://127.0.0.1:${ports.ingress}`;
  const lines = [
    '',
    'Torpor is running. Ctrl-C suspends the actors and stops it.',
    '',
    `  gRPC     127.0.0.1:${ports.grpc}`,
    `  HTTP     http://127.0.0.1:${ports.http}`,
    `  ingress  ${ingress}`,
    `  data     ${directory}`,
  ];
  if (directory !== defaultDataDirectory()) {
    lines.push('', 'Point the torpor command at it:', '', `  export TORPOR_DATA=${shellWord(directory)}`);
  }
  if (options.demo) {
    const credentials = options.ingressAuth === 'token' ? ` -H 'torpor-token: ${token}'` : '';
    const request = `curl -H 'ate-target-actor: demo/counter'${credentials} ${ingress}/`;
    lines.push('', 'Wake the demo actor:', '', `  ${request}`);
  }
  return `${lines.join('\n')}\n\n`;
}
