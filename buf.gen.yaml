version: v2
inputs:
  - directory: proto
    exclude_paths:
      - proto/buf
plugins:
  - local: protoc-gen-es
    out: libs/protocol/src/generated
    opt:
      - target=ts
      - import_extension=js
      - rewrite_imports=./buf/validate/**/*_pb.js:@bufbuild/protovalidate/gen
