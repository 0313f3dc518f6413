import { Injectable } from '@nestjs/common';
import { Counts } from '#concurrency';
import { RoleLoads } from './role-loads.js';
import { keyOfSeat, type Seat } from './seats.js';

/** Counts the requests and connections to the members of roles, from when they are admitted. */
@Injectable()
export class RoleTraffic {
  private readonly byMember = new Counts();

  constructor(private readonly loads: RoleLoads) {}

  inFlight(seat: Seat): number {
    return this.byMember.of(keyOfSeat(seat));
  }

  /** Counts one until the result is called, once. */
  begin(seat: Seat): () => void {
    this.byMember.add(keyOfSeat(seat), 1);
    const leave = this.loads.enter(seat.stack, seat.role.name, seat.index);
    return () => {
      this.byMember.add(keyOfSeat(seat), -1);
      leave();
    };
  }
}
