export const limits = {
  /** Of the file, and again of its text once every alias is expanded. */
  sizeMiB: 8,
  nesting: 32,
  aliases: 10_000,
  /** Keys, values and list entries, once every alias is expanded. */
  values: 500_000,
};
