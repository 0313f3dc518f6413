/** What a call that must fail was refused with. */
export async function refusalOf(call: Promise<unknown>) {
  const error = await call.then(
    () => Promise.reject(new Error('The call succeeded.')),
    (failure) => failure,
  );
  return { code: error.code, reason: error.reason, message: error.message };
}
