import { serveJobs } from '#concurrency';
import { doJob } from './slab-jobs.js';

serveJobs(doJob);
