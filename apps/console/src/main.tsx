// First, so that a page's own styles come after them.
import './styles/base.css';
import './styles/components.css';
import './styles/frame.css';
import { QueryClientProvider } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { queries } from './api/queries.js';
import { App } from './frame/app.js';
import { startSession } from './frame/sign-in-sources.js';

startSession();
createRoot(document.getElementById('root') as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
