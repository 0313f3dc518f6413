import { Component, type ReactNode } from 'react';
import { Failure } from '../components/index.js';

type Props = { path: string; children: ReactNode };
type State = { path?: string; error?: unknown };

/** Keeps the navigation when a page throws, as when an upgrade has taken away a script that it loads. */
export class CrashBarrier extends Component<Props, State> {
  override state: State = {};

  static getDerivedStateFromError(error: unknown): State {
    return { error };
  }

  static getDerivedStateFromProps({ path }: Props, state: State): State {
    return path === state.path ? state : { path, error: undefined };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Failure error={String(error)} onRetry={() => location.reload()} /> : this.props.children;
  }
}
