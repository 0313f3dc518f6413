const mostPages = 10;

/** The items of a list that is short in practice, for a menu or a sum. It stops after ten pages. */
export async function listAll<Response extends { nextPageToken: string }, Item>(
  fetchPage: (pageToken: string) => Promise<Response>,
  itemsOf: (response: Response) => Item[],
): Promise<Item[]> {
  const items: Item[] = [];
  let pageToken = '';
  for (let page = 0; page < mostPages; page++) {
    const response = await fetchPage(pageToken);
    items.push(...itemsOf(response));
    pageToken = response.nextPageToken;
    if (!pageToken) break;
  }
  return items;
}
