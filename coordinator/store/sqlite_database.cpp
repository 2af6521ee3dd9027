#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include <fmt/core.h>

#include "coordinator/store/database.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::int64_t kSqliteFormatVersion = 1;
constexpr std::int64_t kApplicationId = 0x706f646b;  // "podk"

constexpr const char* kTables = R"(
  CREATE TABLE objects (kind TEXT, namespace TEXT, name TEXT, document TEXT NOT NULL, PRIMARY KEY (kind, namespace, name));
  CREATE TABLE head (revision INTEGER NOT NULL);
  INSERT INTO head VALUES (0);)";
constexpr const char* kPragmas =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; "
    "PRAGMA secure_delete = FAST; PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 4194304";

class SqliteDatabase final : public Database {
 public:
  explicit SqliteDatabase(Path path) : path_{std::move(path)} {}
  SqliteDatabase(const SqliteDatabase&) = delete;
  ~SqliteDatabase() override {
    if (is_ours_) empty_log();
    statements_.clear();
    ::sqlite3_close(handle_);
  }

  Result<void> open(const StoreCheck& check) {
    std::error_code absent;
    const Path log = path_.native() + "-wal";
    const bool is_missing = !path_exists(path_) || is_empty(path_, absent);
    if (is_missing && path_exists(log) && !is_empty(log, absent))
      return Error{path_.native() + " is missing or empty, and its log is not; put it back, or move " +
                   path_.parent_path().native() + " away to start afresh"};
    if (auto allowed = is_missing && check ? check({}, 0) : Result<void>{}; !allowed) return allowed;
    // SQLite would make the file readable by all, and gives its log the same mode.
    auto file = open_file(path_, O_RDWR | O_CREAT);
    if (!file) return file.error();
    file_ = std::move(*file);
    if (::sqlite3_open_v2(path_.c_str(), &handle_, SQLITE_OPEN_READWRITE, nullptr) != SQLITE_OK) return failure();
    // Closing must not write to a database that is refused.
    ::sqlite3_db_config(handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    std::vector<std::string> facts;
    if (auto locked = execute("PRAGMA locking_mode = EXCLUSIVE"); !locked) return locked;
    auto read =
        run("SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema) "
            "FROM pragma_user_version, pragma_application_id",
            {}, [&](const Row& row) { facts.assign(row.begin(), row.end()); });
    if (!read) return read;
    const bool is_new = facts == std::vector<std::string>{"0", "0", "0"};
    if (!is_new && parse_integer(facts.at(1)) != kApplicationId)
      return Error{path_.native() + " is not a database of podkeeper"};
    if (const auto version = parse_integer(facts.at(0)); version > kSqliteFormatVersion)
      return from_later_release(path_, *version, kSqliteFormatVersion);
    if (auto allowed = check ? check_content(check, is_new) : Result<void>{}; !allowed) return allowed;
    if (auto set = execute(kPragmas); !set) return set;
    is_ours_ = true;
    // It always writes, so that the log is made and its folder synced while that is still allowed.
    auto stamped = execute(fmt::format("BEGIN; {} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                                       is_new ? kTables : "", kApplicationId, kSqliteFormatVersion));
    empty_log();
    return is_new ? stamped : Result<void>{};
  }

  Result<Snapshot> load() override {
    Snapshot snapshot;
    std::optional<Error> damage = Error{path_.native() + " is damaged: it has no revision"};
    auto read = run("SELECT revision FROM head", {}, [&](const Row& row) {
      snapshot.revision = parse_integer(row[0]).value_or(0);
      damage.reset();
    });
    if (!read) return read.error();
    read = run("SELECT document, kind, namespace, name FROM objects", {}, [&](const Row& row) {
      const ObjectKey key{std::string{row[1]}, std::string{row[2]}, std::string{row[3]}};
      auto document = parse_json(row[0]);
      if (document && ObjectKey::of(*document) == key) return snapshot.documents.push_back(std::move(*document));
      damage = Error{path_.native() + " is damaged: " + printable(key.describe()) + " is not readable"};
    });
    if (!read) return read.error();
    if (damage) return *damage;
    return snapshot;
  }

  Result<void> commit(const std::vector<Change>& changes) override {
    // SQLite would go on writing to a file that nobody can open again.
    if (struct stat facts{}; ::fstat(file_.get(), &facts) == 0 && (facts.st_nlink == 0 || facts.st_size == 0))
      return errno_error(
          path_.native() +
              " has been removed or emptied; while this coordinator runs, `podkeeper backup` can save what it held",
          EIO);
    auto written = write(changes);
    if (written) return written;
    std::ignore = execute("ROLLBACK");
    // On a full disk, the log's own room can be used again once it is emptied.
    std::ignore = execute("PRAGMA wal_checkpoint(RESTART)");
    return written;
  }

  Result<void> fill(const Snapshot& snapshot) override {
    Result<void> done = begin_from(0, snapshot.revision);
    if (!done && done.error().is(ErrorKind::kStoreChanged))
      done = Error{path_.native() + " holds a cluster already", ErrorKind::kStoreNotEmpty};
    for (const json::value& document : snapshot.documents) {
      if (done) done = write(ObjectKey::of(document), to_text(document));
    }
    if (done) done = run("COMMIT");
    empty_log();
    return done;
  }

 private:
  using Row = std::vector<std::string_view>;
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Result<void> check_content(const StoreCheck& check, bool is_new) {
    json::value authority;
    std::int64_t revision = 0;
    const auto on_row = [&](const Row& row) {
      revision = parse_integer(row[0]).value_or(0);
      authority = parse_json(row[1]).value_or({});
    };
    auto read = is_new ? Result<void>{}
                       : run("SELECT revision, (SELECT document FROM objects WHERE kind = ?) FROM head",
                             {authority_key().kind}, on_row);
    return read ? check(authority, revision) : read;
  }

  // A checkpoint makes the one file the whole database. On a full disk it fails, and loses nothing.
  void empty_log() {
    std::ignore = execute("ROLLBACK");
    std::ignore = execute("PRAGMA wal_checkpoint(TRUNCATE)");
  }

  Error failure() const {
    const int code = ::sqlite3_errcode(handle_);
    if (code == SQLITE_BUSY)
      return {"another coordinator is using " + path_.native() + "; stop it, or choose another --state-dir",
              ErrorKind::kInUse};
    return errno_error(path_.native() + ": " + ::sqlite3_errmsg(handle_), code == SQLITE_FULL ? ENOSPC : EIO);
  }

  Result<void> execute(const std::string& script) {
    if (::sqlite3_exec(handle_, script.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) return failure();
    return {};
  }

  Result<void> run(const char* text, const Row& parameters = {},
                   const std::function<void(const Row&)>& on_row = nullptr) {
    if (sqlite3_stmt* prepared = nullptr; !statements_.contains(text)) {
      if (::sqlite3_prepare_v2(handle_, text, -1, &prepared, nullptr) != SQLITE_OK) return failure();
      statements_.emplace(text, Statement{prepared, ::sqlite3_finalize});
    }
    const Statement statement{statements_.at(text).get(), ::sqlite3_reset};
    for (int index = 0; const std::string_view value : parameters)
      ::sqlite3_bind_text(statement.get(), ++index, value.data(), static_cast<int>(value.size()), nullptr);
    int step = 0;
    while ((step = ::sqlite3_step(statement.get())) == SQLITE_ROW) {
      Row row;
      for (int column = 0; column < ::sqlite3_column_count(statement.get()); ++column) {
        const auto* value = reinterpret_cast<const char*>(::sqlite3_column_text(statement.get(), column));
        row.emplace_back(value != nullptr ? value : "");
      }
      on_row(row);
    }
    if (step != SQLITE_DONE) return failure();
    return {};
  }

  Result<void> begin_from(std::int64_t old_revision, std::int64_t new_revision) {
    Result<void> done = run("BEGIN IMMEDIATE");
    if (done)
      done = run("UPDATE head SET revision = ? WHERE revision = ?",
                 {std::to_string(new_revision), std::to_string(old_revision)});
    if (done && ::sqlite3_changes(handle_) != 1)
      return Error{path_.native() + " has been changed by someone else", ErrorKind::kStoreChanged};
    return done;
  }

  Result<void> write(const ObjectKey& key, const std::string& document) {
    return run("REPLACE INTO objects VALUES (?, ?, ?, ?)", {key.kind, key.ns, key.name, document});
  }

  Result<void> write(const std::vector<Change>& changes) {
    Result<void> done = begin_from(changes.front().revision - 1, changes.back().revision);
    if (!done) return done;
    std::map<ObjectKey, const StoredObject*> latest;
    for (const Change& change : changes) latest[change.object().key] = change.after.get();
    for (const auto& [key, item] : latest) {
      done = item != nullptr ? write(key, item->whole_text())
                             : run("DELETE FROM objects WHERE kind = ? AND namespace = ? AND name = ?",
                                   {key.kind, key.ns, key.name});
      if (!done) return done;
    }
    return run("COMMIT");
  }

  Path path_;
  UniqueFd file_;  // Closed only after the handle, since that would drop its locks.
  sqlite3* handle_ = nullptr;
  bool is_ours_ = false;
  std::map<std::string_view, Statement> statements_;
};

}  // namespace

Result<std::shared_ptr<Database>> open_sqlite(const Path& path, const StoreCheck& check) {
  auto database = std::make_shared<SqliteDatabase>(path);
  if (const auto opened = database->open(check); !opened) return opened.error();
  return std::shared_ptr<Database>{std::move(database)};
}

}  // namespace podkeeper::coordinator
