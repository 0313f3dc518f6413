import { SigningKeyService } from '#protocol';
import { need, rulesFor, type ServiceRules } from '../rule.js';

export const signingKeyRules: ServiceRules = rulesFor(SigningKeyService, {
  rotateSigningKey: () => need('update', 'signing-key'),
  listSigningKeys: () => need('list', 'signing-key'),
});
