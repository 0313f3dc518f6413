/** Without the caller's own TORPOR_ENDPOINT and the like, which are meant for another installation. */
export const inheritedEnvironment = (): NodeJS.ProcessEnv =>
  Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^TORPOR_(?!CACHE$|LOG_LEVEL$)/.test(name)),
  );
