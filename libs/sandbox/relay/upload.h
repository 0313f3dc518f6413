/* Makes files, directories and links of the entries that the caller sends. */
#pragma once

/* Returns after FINISH, having described `root`. A file takes its place only at its COMMIT. */
void upload_to(const char *root);
