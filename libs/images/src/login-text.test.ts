import { basicAuthOf, withoutLogin } from './login-text.js';

it("takes a login out of a registry's answer, and leaves the image's name", () => {
  for (const username of ['ci', 'robot$ci+(1']) {
    const login = { username, password: 'hush' };
    const answer = `r.test/ci/app: no special ${username}:hush (${basicAuthOf(login)}), user "${username}"`;
    expect(withoutLogin(answer, login)).toBe('r.test/ci/app: no special ***:*** (***), user "***"');
  }
});
