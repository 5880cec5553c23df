package rpc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"sluice/internal/wire"
)

// A call is one JSON-RPC request and what became of it.
type call struct {
	method, params string
	// read consumes a result that is not null. It returns a *fault for one that
	// it read to its end and rejects; any other error spoils the whole answer.
	read     func(*jx.Decoder) error
	sieve    *wire.Sieve // if not nil, the answer passes through it
	nullable bool        // null is an answer, not a block that is missing

	answered bool
	fault    *fault
	halt     *fault // how the EVM failed it, which is an answer
}

// encode numbers the calls from 1, and sends a lone one outside a batch.
func encode(calls []*call) []byte {
	var b []byte
	for i, c := range calls {
		b = fmt.Appendf(b, `,{"jsonrpc":"2.0","id":%d,"method":"%s","params":[%s]}`, i+1, c.method, c.params)
	}
	if len(calls) == 1 {
		return b[1:]
	}
	b[0] = '['
	return append(b, ']')
}

// A reply hands the results in one answer to their calls.
type reply struct {
	envelope
	scrubber scrubber
	calls    []*call
	general  *fault // an error addressed to no call
	any      bool   // some call was answered
}

// parse leaves each call with a result or a fault.
func (r *reply) parse(body []byte) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	d := jx.DecodeBytes(body)
	var err error
	if d.Next() == jx.Array {
		err = d.Arr(r.response)
	} else {
		err = r.response(d)
	}

	switch understood := r.any || r.general != nil; {
	case r.status != http.StatusOK && (err != nil || !understood):
		failAll(r.calls, r.fault(0, excerpt(body)))
	case err != nil:
		failAll(r.calls, faultf(invalid, "unreadable answer: %s", r.scrubber.clean(excerpt([]byte(err.Error())))))
	default:
		// A refused batch may be answered by one error that bears the first call's id.
		rest := cmp.Or(r.general, r.loneError(), faultf(unexplained, "the answer leaves out a call"))
		for _, c := range r.calls {
			if !c.answered {
				c.fault = rest
			}
		}
	}
	for _, c := range r.calls {
		c.conclude(len(r.calls) == 1)
	}
}

func (r *reply) loneError() *fault {
	for _, c := range r.calls[1:] {
		if c.answered {
			return nil
		}
	}
	return r.calls[0].fault
}

func failAll(calls []*call, f *fault) {
	for _, c := range calls {
		c.fault = f
	}
}

// response reads one object, in a single pass when its id comes before its result.
func (r *reply) response(d *jx.Decoder) error {
	var (
		to       *call
		early    jx.Raw // a result met before the id
		problem  *fault
		rejected *fault
		partial  *fault
		read     bool
	)
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch {
		case string(key) == "id" && to == nil:
			to, err = r.addressee(d)
		case string(key) == "error" && d.Next() != jx.Null:
			problem, err = r.problem(d)
		case string(key) == "result" && to != nil:
			rejected, err = to.take(d)
			read = true
		case string(key) == "result":
			early, err = d.Raw()
		case string(key) == "_streamStatus":
			partial, err = r.readStreamStatus(d)
		default:
			err = d.Skip()
		}
		return err
	})
	if err == nil && to != nil && early != nil {
		rejected, err = to.take(jx.DecodeBytes(early))
		read = true
	}
	if to == nil {
		r.general = cmp.Or(r.general, problem)
	} else if read || problem != nil {
		to.answered, to.fault, r.any = true, cmp.Or(problem, partial, rejected), true
	}
	return err
}

// readStreamStatus reads the field by which Nethermind marks a result that it stopped writing.
func (r *reply) readStreamStatus(d *jx.Decoder) (*fault, error) {
	status, err := textOf(d)
	if status == "" || status == "complete" {
		return nil, err
	}
	return faultf(manyResults, "the response is incomplete: _streamStatus=%s", r.scrubber.clean(status)), err
}

// addressee returns the unanswered call that an id names, or nil.
func (r *reply) addressee(d *jx.Decoder) (*call, error) {
	raw, err := d.Raw()
	id, _ := strconv.Atoi(string(bytes.Trim(raw, "\" \t\r\n")))
	if id < 1 || id > len(r.calls) || r.calls[id-1].answered {
		return nil, err
	}
	return r.calls[id-1], err
}

func (c *call) take(d *jx.Decoder) (*fault, error) {
	if d.Next() == jx.Null {
		if c.nullable {
			return nil, d.Null()
		}
		return faultf(missing, "%s gave null", c.method), d.Null()
	}
	err := c.read(d)
	if f, ok := errors.AsType[*fault](err); ok {
		return f, nil
	}
	return nil, err
}

// problem reads an error, whose meaning may be in its data alone.
func (r *reply) problem(d *jx.Decoder) (*fault, error) {
	if d.Next() != jx.Object {
		text, err := textOf(d)
		return r.fault(0, text), err
	}
	var code, message string
	var data jx.Raw
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "code":
			code, err = textOf(d)
		case "message":
			message, err = textOf(d)
		case "data":
			data, err = d.RawAppend(nil)
		default:
			err = d.Skip()
		}
		return err
	})
	number, _ := strconv.ParseInt(code, 10, 64)
	words, _ := textOf(jx.DecodeBytes(data)) // There may be none.
	f := r.fault(number, strings.TrimSpace(message+" "+words))
	f.data = bytes.TrimSpace(data)
	return f, err
}

func textOf(d *jx.Decoder) (string, error) {
	switch d.Next() {
	case jx.Null:
		return "", d.Null()
	case jx.String:
		text, err := d.StrBytes()
		return excerpt(text), err
	default:
		raw, err := d.Raw()
		return excerpt(bytes.TrimSpace(raw)), err
	}
}

// excerpt cuts long text between words, so that no half of a secret escapes the scrubber.
func excerpt(text []byte) string {
	if len(text) > maxErrorBytes {
		text = text[:bytes.LastIndexAny(text[:maxErrorBytes], " \n")+1]
	}
	return string(text)
}

func (r *reply) fault(code int64, text string) *fault {
	f := classify(r.status, code, text)
	f.wait, f.spoken = max(f.wait, r.retryAfter), code != 0
	f.ending = endingOf(r.status, code, text, f.kind)
	f.text = r.scrubber.clean(text)
	if r.status != http.StatusOK {
		f.text = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, f.text))
	}
	return f
}
