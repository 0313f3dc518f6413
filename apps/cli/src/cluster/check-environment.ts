import { faultsInEnvironment, listenAddress, strayVariables, type VariableName } from '#service-host';
import { allListenersUseTls, hasTlsSettings, readServerPems, trustedAuthorities } from '#tls';
import { badInput } from '../bad-input.js';
import { remark } from '../output/terminal.js';

export function warnOfStrayVariables(): void {
  for (const warning of strayVariables()) remark(`warning: ${warning}`);
}

function checkTls(services: string[]): void {
  if (services.includes('api-gateway') ? hasTlsSettings() : allListenersUseTls()) readServerPems();
  trustedAuthorities();
  listenAddress();
}

/** Prints every fault in what these services read, and then fails if there was any. */
export function checkEnvironment(
  services: string[],
  except?: VariableName[],
  reword = (fault: string): string => fault,
): void {
  warnOfStrayVariables();
  const faults = faultsInEnvironment(services, except);
  for (const fault of faults) remark(`${reword(fault)}.`);
  if (faults.length === 0) return void checkTls(services);
  const settings = faults.length === 1 ? 'setting' : `${faults.length} settings`;
  throw badInput(`Nothing was started. Correct the ${settings} above; docs/configuration.md lists them all.`);
}
