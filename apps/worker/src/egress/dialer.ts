export { Dialer } from '#egress';
