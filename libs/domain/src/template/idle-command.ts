/** The command of a container that runs no program of its own, and only waits to be given commands. */
export const idleCommand = 'torpor-idle';

export const isIdle = ({ command }: { command: string[] }): boolean => command[0] === idleCommand;
