import { defaultDataDirectory } from '#sdk';
import { shellWord } from '../output/shell-word.js';
import type { Installation } from './children.js';
import { localUrl } from './local-tls.js';

export function summary(
  { directory, options, ports, token, tls }: Installation,
  consoleLink: string,
): string {
  const ingress = localUrl(tls, ports.ingress);
  const lines = [
    '',
    'Torpor is running. Ctrl-C suspends the actors and stops it.',
    '',
    `  gRPC     ${tls ? 'grpcs://' : ''}127.0.0.1:${ports.grpc}`,
    `  HTTP     ${localUrl(tls, ports.http)}`,
    `  ingress  ${ingress}`,
    ...(tls ? [`  CA       ${tls.caFile}`] : []),
    `  data     ${directory}`,
    '',
    'Open the console. The link signs you in once, and "torpor console" prints another:',
    '',
    `  ${consoleLink}`,
  ];
  if (directory !== defaultDataDirectory()) {
    lines.push('', 'Point the torpor command at it:', '', `  export TORPOR_DATA=${shellWord(directory)}`);
  }
  if (options.demo) {
    const credentials = options.ingressAuth === 'token' ? ` -H 'torpor-token: ${token}'` : '';
    const trust = tls ? ` --cacert ${shellWord(tls.caFile)}` : '';
    const request = `curl${trust} -H 'ate-target-actor: demo/counter'${credentials} ${ingress}/`;
    lines.push('', 'Wake the demo actor:', '', `  ${request}`);
  }
  return `${lines.join('\n')}\n\n`;
}
