type Area = 'localStorage' | 'sessionStorage';

/** A browser may be set to forbid storage. The console then forgets at a reload, and works otherwise. */
export function recall(area: Area, key: string): string | undefined {
  try {
    return window[area].getItem(key) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(area: Area, key: string, value: string | undefined): void {
  try {
    if (value === undefined) window[area].removeItem(key);
    else window[area].setItem(key, value);
  } catch {
    // See `recall`.
  }
}
