// The cluster in etcd. Its keys, under /podkeeper/:
//
//   coordinators/                 see election.h
//   head                          the format version and the cluster's revision; every transaction replaces it
//   objects/KIND/NAMESPACE/NAME   a document; or, if one request could not hold it, where its parts are
//   parts/                        those parts
#pragma once

#include "coordinator/store/database.h"
#include "coordinator/store/etcd.h"

namespace podkeeper::coordinator {

// It writes only during the `term`, and without one can only be loaded and filled. After a failure it stays failed.
std::shared_ptr<Database> open_etcd(EtcdMembers members, std::optional<std::int64_t> term = std::nullopt);

// One small object, without loading the rest. Null if there is none.
Result<json::value> read_from_etcd(EtcdMembers members, const ObjectKey& key);

// Calls back with the cluster's revision and the document of one object, as of one moment, if etcd answers.
void read_revision(Etcd& etcd, const ObjectKey& key, std::function<void(JsonView, std::int64_t revision)> done);

}  // namespace podkeeper::coordinator
