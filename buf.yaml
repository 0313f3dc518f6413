version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  ignore:
    - proto/buf
  # Existing clients fix the names in ateapi: its package, its service and what its methods return.
  ignore_only:
    PACKAGE_VERSION_SUFFIX:
      - proto/ateapi
    SERVICE_SUFFIX:
      - proto/ateapi
    RPC_REQUEST_RESPONSE_UNIQUE:
      - proto/ateapi
    RPC_RESPONSE_STANDARD_NAME:
      - proto/ateapi
