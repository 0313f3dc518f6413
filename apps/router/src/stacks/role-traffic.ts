import { Injectable } from '@nestjs/common';
import { RoleLoads } from './role-loads.js';
import { keyOfSeat, type Seat } from './seats.js';

/** Counts the requests and connections to the members of roles, from when they are admitted. */
@Injectable()
export class RoleTraffic {
  private readonly byMember = new Map<string, number>();

  constructor(private readonly loads: RoleLoads) {}

  inFlight(seat: Seat): number {
    return this.byMember.get(keyOfSeat(seat)) ?? 0;
  }

  /** Counts one until the result is called, once. */
  begin(seat: Seat): () => void {
    this.count(seat, 1);
    const leave = this.loads.enter(seat.stack, seat.role.name, seat.index);
    return () => {
      this.count(seat, -1);
      leave();
    };
  }

  private count(seat: Seat, change: number): void {
    const open = this.inFlight(seat) + change;
    if (open > 0) this.byMember.set(keyOfSeat(seat), open);
    else this.byMember.delete(keyOfSeat(seat));
  }
}
