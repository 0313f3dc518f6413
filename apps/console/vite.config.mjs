import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vite';

const fromHere = (path) => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  root: fromHere('.'),
  base: '/console/',
  logLevel: 'warn',
  resolve: {
    alias: [
      { find: '#protocol/public', replacement: fromHere('../../libs/protocol/src/public.ts') },
      { find: /^#([a-z-]+)$/, replacement: fromHere('../../libs/$1/src/index.ts') },
    ],
  },
  build: {
    outDir: fromHere('../../dist/apps/console'),
    emptyOutDir: true,
    // The first with light-dark() and AbortSignal.any.
    target: ['chrome123', 'firefox124', 'safari17.5'],
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    license: { fileName: 'licenses.md' },
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    rolldownOptions: {
      // "use client" is for frameworks that render on a server.
      onwarn: (warning, warn) => warning.code === 'MODULE_LEVEL_DIRECTIVE' || warn(warning),
    },
  },
});
