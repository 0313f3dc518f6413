version: v2
inputs:
  - directory: proto
    exclude_paths:
      - proto/buf
  # For reflection to describe the health service.
  - directory: node_modules/grpc-health-check/proto
plugins:
  - local: protoc-gen-es
    out: libs/protocol/src/generated
    opt:
      - target=ts
      - import_extension=js
      - rewrite_imports=./buf/validate/**/*_pb.js:@bufbuild/protovalidate/gen
      - "rewrite_imports=@bufbuild/protobuf/codegenv2:#descriptors"
  - local: [node, scripts/openapi/plugin.mjs]
    out: proto
    strategy: all
    opt: target=ts
