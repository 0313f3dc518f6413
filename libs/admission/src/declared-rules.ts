import { createRegistry } from '@bufbuild/protobuf';
import { pathToString, type ReflectMessage } from '@bufbuild/protobuf/reflect';
import { createValidator } from '@bufbuild/protovalidate';
import { file_ateapi_formats } from '#protocol';
import { joinPath, maxViolationsShown, type Violation } from './violations.js';

const validator = createValidator({
  registry: createRegistry(file_ateapi_formats),
  maxViolations: maxViolationsShown + 1,
});

/** A rule on a whole message names the field at fault by starting its text with "field.path: ". */
const namesInnerField = /^([a-z_.]+): (.*)$/s;

/** Checks the protovalidate rules in the .proto files. */
export function declaredViolations(request: ReflectMessage): (Violation & { ruleId: string })[] {
  const result = validator.validate(request.desc, request.message);
  if (result.kind === 'error') throw result.error;
  return (result.violations ?? []).map(({ field, message, ruleId, forKey }) => {
    const [, innerField = '', cause = message] = namesInnerField.exec(message) ?? [];
    return {
      path: joinPath(pathToString(field), innerField),
      cause: forKey ? `the key ${cause}` : cause,
      ruleId,
    };
  });
}
