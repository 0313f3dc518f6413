export type UpOptions = {
  data?: string;
  port: number;
  workers: number;
  slots: number;
  split?: boolean;
  demo: boolean;
  natsUrl?: string;
  postgresUrl?: string;
  redisUrl?: string;
  ingressAuth: 'token' | 'none';
  ingressDomain: string;
};
