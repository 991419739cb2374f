"""The words of error messages that are shown even where a message may quote a sensitive value."""

from typing import Final

_WORD_LIST: Final = """
- a about above accept acceptable accepted accepts access accessing accidentally account action actual add added
additional address addresses after again against all allow allowed allows already also alternatively always an and
another any api appear apply applied applying are aren't argument arguments around as ascii assert assertion assign
assigned assume at attempt attempted attempting attempts attribute attributes authenticate authentication authorization
authorized available avoid aws backend bad base base64 based be because been before begin beginning being below between
binary bit bits block blocks body bool boolean both boundary brace bracket bucket bug built but by byte bytes call
called calling calls can can't canceled cancelled cannot case cause caused certificate change changed changes character
characters check checked child choose cidr client close closed closing code collection colon column comma command
compatible complete complex computed condition conditional conditions config configuration configurations configure
configured configuring confirm conflict conflicting conflicts connect connection consider consistent constraint contain
containing contains content contents context continue conversion convert converted converting correct correctly could
couldn't count create created creating credentials crashed current currently cycle data date deadline decimal
declaration declare declared decode decoded decoding decrypt default define defined definition delete deleted deleting
delimiter denied depend dependencies dependency depends deprecated derived describe describing destroy destroyed detail
details determine determined dial did didn't different digit digits directly directory disk distributed do documentation
does doesn't don't due duplicate duration during dynamic each either element elements else empty enabled encode encoded
encoding encountered end ended endpoint ensure entry environment eof ephemeral equal equals err error errors escape
evaluate evaluated evaluating evaluation even every exactly example exceed exceeded exceeds except execute executing
execution exist existing exists exit exited expect expected expecting expired explicitly export exported exporting
exposed expression expressions external extra fail failed failing fails failure false fetch fetching few field fields
file files find first fix following for for_each forbidden form format formatted found from full function functions
future generate generated get getting give given got greater group handle has have having header here hexadecimal host
how however http https hyphens i/o id identifier identify identity if ignore ignored illegal import importing in
inappropriate include included includes including incompatible incomplete inconsistent incorrect index indexed indexing
indicate indices information init initialize input insert inside installed instance instances instead insufficient
integer intended intent interface internal interpolation interpret into invalid ip is isn't issue it item items its json
key keys keyword know known label large later least left length less letter letters level like likely limit line lines
list listing lists literal load loading local lock long longer look looking lookup lowercase made make malformed many
map maps mark marked marks match matched matches matching max maximum may mean meant message method might min minimum
mismatch missing module modules more most multiple must name named names need needed needs negative nested network never
new newline next nil no non-empty non-null none nonsensitive not notation note null number numbers numeric object
objects obtain occurred of offset old omit omitted on once one only open opened opening opentofu operand operation
operator option optional or order other otherwise out output outputs outside over parameter parameters parent parse
parsed parsing part pass passed password path pattern pem per perform permission permissions permitted plan planned
planning please plugin point port position positive possible postcondition precondition prefix present prevent previous
previously primitive prior private problem process processing produce produced program property protocol provide
provided provider provider's providers public query quota quote quoted quotes range rate reached read reading reason
received recommended reduce refer reference referenced references refers refresh refreshing refused regex region regular
rejected release remote remove removed render rendering replace replaced report reported request requested requests
require required requirement requires reset resolve resource resource's resources respond response result resulting
results retrieve retrieving retry return returned returns reveal right risk role root rpc rule rules run running same
satisfy scheme schema second secret see select send sending sensitive separated sequence server service set sets setting
settings short should signature since single size small so some source space spaces special specific specified specify
start starting starts state statement static status statuscode stderr still stopped string strings structure such suffix
suitable supplied support supported supports sure symbol syntax system tag take takes target tcp template terraform text
than that the their them then there therefore these they this those through time timed timeout timestamp tls to tofu
token too top trailing tried true try trying tuple two type types unable unauthorized unavailable undeclared undefined
under underlying underscores unexpected unexpectedly unicode unique unknown unless unmarshal unrecognized unset
unsuitable unsupported until up update updated updating upgrade uppercase url us use used user uses using utf-8 valid
validate validating validation value values var variable variables verify version versions via want warning was wasn't
we were what when where whether which while whitespace whole whose will with within without work works would write
writing wrong yaml yet you your zero
"""
DIAGNOSTIC_WORDS: Final = frozenset(_WORD_LIST.split())
