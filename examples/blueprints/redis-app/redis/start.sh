#!/bin/sh
# Starts Redis over /data, with the users that it last saved there.
set -eu
cd /data

# The template's golden build has no secrets, and then lets nobody in.
secret=/run/torpor/secrets/admin/password
admin=off
if [ -s "$secret" ]; then admin="on >$(cat "$secret") ~* &* +@all"; fi

{
  echo "user default $admin"
  grep -sv '^user default ' users.acl || true
} >users.acl.new
mv users.acl.new users.acl

exec redis-server --aclfile /data/users.acl --appendonly yes --save '' --bind 0.0.0.0
