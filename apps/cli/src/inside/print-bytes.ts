/** As they are, and no faster than they are read. False if nobody reads any more. */
export const printBytes = (output: NodeJS.WriteStream, bytes: Uint8Array): Promise<boolean> =>
  new Promise((resolve) => output.write(bytes, (error) => resolve(!error)));
