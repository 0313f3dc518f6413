import { TorporError } from '#errors';

/** Linux's capabilities, in the order of their bits. */
const names = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT
  SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE
  AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ
  PERFMON BPF CHECKPOINT_RESTORE`
  .split(/\s+/)
  .map((name) => `CAP_${name}`);

export function capabilityMask(capabilities: string[]): bigint {
  return capabilities.reduce((mask, name) => {
    const bit = names.indexOf(name);
    if (bit >= 0) return mask | (1n << BigInt(bit));
    const message = `${JSON.stringify(name)} is not a capability. Use a name such as CAP_NET_BIND_SERVICE.`;
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'UNKNOWN_CAPABILITY', message });
  }, 0n);
}
