import { z } from 'zod';
import { TorporError } from '#errors';
import { digestPattern } from '#object-store';

export const mediaTypes = {
  manifest: 'application/vnd.oci.image.manifest.v1+json',
  config: 'application/vnd.oci.image.config.v1+json',
  layer: 'application/vnd.oci.image.layer.v1.tar',
};

const goArchitectures: Record<string, string> = { x64: 'amd64', ia32: '386', ppc64: 'ppc64le' };

export const hostPlatform = { architecture: goArchitectures[process.arch] ?? process.arch, os: 'linux' };

export const defaultPath = 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

const platform = z.object({ architecture: z.string(), os: z.string() });
const strings = z.array(z.string()).nullish();

const descriptor = z.object({
  digest: z.string().regex(digestPattern),
  platform: platform.nullish(),
  urls: strings,
  annotations: z.record(z.string(), z.string()).nullish(),
});

export type Platform = z.infer<typeof platform>;

export const platformName = ({ os, architecture }: Platform): string => `${os}/${architecture}`;

export const maxDocumentBytes = 4 * 1024 * 1024;

export const manifestSchema = z.object({
  schemaVersion: z.literal(2),
  config: descriptor,
  layers: z.array(descriptor).max(256),
});

export const indexSchema = z.object({ schemaVersion: z.literal(2), manifests: z.array(descriptor) });

export const manifestOrIndexSchema = z.union([manifestSchema, indexSchema]);

export const configSchema = platform.extend({
  config: z
    .object({
      Entrypoint: strings,
      Cmd: strings,
      Env: strings,
      WorkingDir: z.string().nullish(),
      User: z.string().nullish(),
    })
    .nullish(),
});

export const invalidImage = (digest: string, problem: string, cause?: unknown): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'INVALID_IMAGE',
    message: `Cannot use the image ${digest}: ${problem}. Build it again, or use another.`,
    cause,
  });

/** The digest that a pinned reference, `NAME@sha256:HEX`, ends in. */
export function digestOf(reference: string): string {
  const digest = reference.slice(reference.lastIndexOf('@') + 1);
  if (digestPattern.test(digest)) return digest;
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'IMAGE_NOT_PINNED',
    message:
      `The image ${JSON.stringify(reference.slice(0, 300))} is not pinned. ` +
      'Name it as NAME@sha256:HEX, as "torpor image pack" prints it.',
  });
}
