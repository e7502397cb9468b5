#include "debug/commands/terminal.h"

#include <fcntl.h>
#include <histedit.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <deque>

#include "debug/commands/console.h"
#include "support/text.h"

namespace softwarp::debug {
namespace {

constexpr int kHistorySize = 10000;

// Each Ctrl-C puts a byte in it.
int interruptions[2];

bool take_interruption() {
  char bytes[64];
  return read(interruptions[0], bytes, sizeof bytes) > 0;
}

void catch_interruptions() {
  if (pipe2(interruptions, O_NONBLOCK | O_CLOEXEC) != 0) throw Error("no file descriptor is left");
  struct sigaction action{};
  action.sa_handler = [](int) { std::ignore = write(interruptions[1], "!", 1); };
  sigaction(SIGINT, &action, nullptr);
}

void write_to(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

// Lines from libedit, which reads a pipe or a file too.
class LineEditor {
 public:
  explicit LineEditor(Console& console)
      : console_(console),
        editor_(el_init("softwarp", stdin, stdout, stderr)),
        history_(history_init()) {
    HistEvent ignored;
    history(history_, &ignored, H_SETSIZE, kHistorySize);
    history(history_, &ignored, H_SETUNIQUE, 1);
    el_set(editor_, EL_CLIENTDATA, this);
    el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return of(editor).prompt_; });
    el_set(editor_, EL_EDITOR, "emacs");
    el_set(editor_, EL_SIGNAL, 1);
    el_set(editor_, EL_HIST, history, history_);
    el_set(
        editor_, EL_ADDFN, "complete", "Complete a word",
        +[](EditLine* editor, int) { return of(editor).complete(); });
    el_set(editor_, EL_BIND, "^I", "complete", nullptr);
    el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_set(editor_, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
    el_source(editor_, nullptr);
  }
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor() {
    el_end(editor_);
    history_end(history_);
  }

  // Nothing at the end of the input.
  std::optional<std::string> read(const char* prompt) {
    for (prompt_ = prompt;;) {
      int count = 0;
      const char* text = el_gets(editor_, &count);
      if (take_interruption() && text == nullptr) {
        write_to(stdout, "\nQuit\n");
        continue;
      }
      if (text == nullptr) return std::nullopt;
      std::string line(without_byte_order_mark(text));
      line.erase(line.find_last_not_of("\r\n") + 1);
      HistEvent ignored;
      if (!trimmed(line).empty()) history(history_, &ignored, H_ENTER, line.c_str());
      return line;
    }
  }

 private:
  static LineEditor& of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *static_cast<LineEditor*>(self);
  }

  unsigned char complete() noexcept try {
    const LineInfo* info = el_line(editor_);
    const std::string_view line(info->buffer, info->cursor);
    size_t start = 0;
    const std::vector<std::string> words = console_.completions(line, start);
    if (words.empty()) return CC_ERROR;
    const std::string common(words[0].begin(), std::ranges::mismatch(words[0], words.back()).in1);
    const std::string more = common.substr(line.size() - start) + (words.size() == 1 ? " " : "");
    if (!more.empty()) return el_insertstr(editor_, more.c_str()) == 0 ? CC_REFRESH : CC_ERROR;
    write_to(stdout, "\n" + join(words, "  ") + "\n");
    return CC_REDISPLAY;
  } catch (const std::exception&) {
    return CC_ERROR;
  }

  Console& console_;
  EditLine* editor_;
  ::History* history_;
  const char* prompt_ = "";
};

}  // namespace

int run_terminal(Setup setup, const std::vector<std::string>& commands, bool is_batch) {
  std::setlocale(LC_CTYPE, "");
  Session session(std::move(setup));
  catch_interruptions();
  session.attention = {.descriptor = interruptions[0], .look = take_interruption};
  Console console(
      session, [](auto text) { write_to(stdout, text); },
      [](auto text) { write_to(stderr, text); });

  std::deque<std::string> given(commands.begin(), commands.end());
  console.read_more = [&]() -> std::optional<std::string> {
    if (given.empty()) return std::nullopt;
    std::string line = std::move(given.front());
    given.pop_front();
    return line;
  };
  bool is_well = true;
  for (std::optional<std::string> line; !console.exit_status && (line = console.read_more());)
    is_well = console.attempt(*line);
  if (is_batch || console.exit_status) return console.exit_status.value_or(is_well ? 0 : 1);

  const bool is_terminal = isatty(STDIN_FILENO) != 0;
  if (is_terminal)
    console.print(
        "Softwarp's debugger. `start` stops in the first kernel; `help` lists the commands.");
  LineEditor editor(console);
  console.read_more = [&] { return editor.read(">"); };
  for (std::optional<std::string> line;
       !console.exit_status && (line = editor.read("(softwarp) "));)
    console.attempt(trimmed(*line).empty() && is_terminal ? std::string(console.repetition())
                                                          : *line);
  if (is_terminal && !console.exit_status) console.print("quit");
  return console.exit_status.value_or(0);
}

}  // namespace softwarp::debug
