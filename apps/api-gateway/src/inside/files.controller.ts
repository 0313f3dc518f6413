import { Controller } from '@nestjs/common';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { copyParts, Files, singleFileParts } from '#relay-services';
import { Doors, type Place } from './doors.js';
import { firstMustName, withFirst } from './streamed-requests.js';

const methods = pb.FileService.method;
const largestPage = 1000;

@Controller()
export class FilesController {
  constructor(private readonly doors: Doors) {}

  @Handles(methods.statFile)
  async stat(request: pb.StatFileRequest): Promise<Reply<typeof methods.statFile>> {
    return { file: await (await this.filesOf(request)).stat(request.path, request.followLink) };
  }

  @Handles(methods.listFiles)
  async list(request: pb.ListFilesRequest): Promise<Reply<typeof methods.listFiles>> {
    const after = Buffer.from(request.pageToken, 'base64url');
    const most = Math.min(request.pageSize || largestPage, largestPage);
    const { files, last } = await (await this.filesOf(request)).list(request.path, after, most);
    return { files, nextPageToken: last?.toString('base64url') };
  }

  @Handles(methods.readFile)
  async *read(request: pb.ReadFileRequest): AsyncGenerator<Reply<typeof methods.readFile>> {
    yield* (await this.filesOf(request)).read(request.path, request.offset, request.length);
  }

  @Handles(methods.writeFile)
  async write(requests: AsyncGenerator<pb.WriteFileRequest>): Promise<Reply<typeof methods.writeFile>> {
    const [first, all] = await withFirst(requests);
    if (!first.path) throw firstMustName('the path');
    return { file: await (await this.filesOf(first)).upload(first.path, singleFileParts(first.mode, all)) };
  }

  @Handles(methods.removeFile)
  async remove(request: pb.RemoveFileRequest): Promise<Reply<typeof methods.removeFile>> {
    await (await this.filesOf(request)).remove(request.path, request.recursive);
    return {};
  }

  @Handles(methods.downloadFiles)
  async *download(request: pb.DownloadFilesRequest): AsyncGenerator<Reply<typeof methods.downloadFiles>> {
    yield* (await this.filesOf(request)).download(request.path);
  }

  @Handles(methods.uploadFiles)
  async upload(requests: AsyncGenerator<pb.UploadFilesRequest>): Promise<Reply<typeof methods.uploadFiles>> {
    const [first, all] = await withFirst(requests);
    if (!first.path) throw firstMustName('the path');
    const counts = { entries: 0n, totalBytes: 0n };
    const parts = copyParts(all, (bytes) => {
      counts.entries++;
      counts.totalBytes += bytes;
    });
    await (await this.filesOf(first)).upload(first.path, parts);
    return counts;
  }

  private async filesOf(place: Place): Promise<Files> {
    return new Files(await this.doors.one('files', place));
  }
}
