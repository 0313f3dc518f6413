import { availableParallelism } from 'node:os';
import { parentPort, Worker } from 'node:worker_threads';

type Waiting<Result> = { resolve(result: Result): void; reject(error: unknown): void };
type Thread<Result> = { worker: Worker; waiting: Map<number, Waiting<Result>> };

const maxThreads = Math.min(4, availableParallelism());

/**
 * Threads that run one script, which calls `serveJobs`. They start when they are first needed, and keep no
 * process alive while idle. One that fails takes its jobs with it, and is replaced. Callers bound their own jobs.
 */
export class ThreadPool<Job, Result> {
  private readonly threads = new Set<Thread<Result>>();
  private lastId = 0;

  constructor(private readonly script: string) {}

  run(job: Job): Promise<Result> {
    return new Promise((resolve, reject) => {
      const { worker, waiting } = this.leastBusy();
      const id = ++this.lastId;
      worker.postMessage([id, job]);
      waiting.set(id, { resolve, reject });
      worker.ref();
    });
  }

  private leastBusy(): Thread<Result> {
    const [best] = [...this.threads].sort((left, right) => left.waiting.size - right.waiting.size);
    return best && (best.waiting.size === 0 || this.threads.size >= maxThreads) ? best : this.start();
  }

  private start(): Thread<Result> {
    const thread: Thread<Result> = { worker: new Worker(this.script), waiting: new Map() };
    const { worker, waiting } = thread;
    const fail = (error: unknown): void => {
      this.threads.delete(thread);
      for (const { reject } of waiting.values()) reject(error);
    };
    worker.on('message', ([id, result]: [number, Result]) => {
      waiting.get(id)?.resolve(result);
      waiting.delete(id);
      if (waiting.size === 0) worker.unref();
    });
    worker.on('error', fail).on('exit', (code) => fail(new Error(`A thread ended with the code ${code}.`)));
    worker.unref();
    this.threads.add(thread);
    return thread;
  }
}

export function serveJobs<Job>(work: (job: Job) => Promise<unknown>): void {
  parentPort?.on('message', async ([id, job]: [number, Job]) => {
    parentPort?.postMessage([id, await work(job)]);
  });
}
